"""Plots and the report. Reads tables only."""
