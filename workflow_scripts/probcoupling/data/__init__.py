"""Entities, biographies, passages, filters, training sets and question sets."""
