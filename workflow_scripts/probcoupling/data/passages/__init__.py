"""Biographies, passages and training sets (sections B.3.2 and B.3.3)."""
