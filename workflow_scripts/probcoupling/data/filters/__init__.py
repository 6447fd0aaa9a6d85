"""The rules that accept or reject a passage (section B.3.3)."""
