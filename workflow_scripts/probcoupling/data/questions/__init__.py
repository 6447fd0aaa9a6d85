"""The public question sets and the user's own (section B.2)."""
