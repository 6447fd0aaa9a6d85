"""Specs, receipts and the store: what decides that a job runs, and what keeps its work."""
