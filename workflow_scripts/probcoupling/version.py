"""The version. It has a module of its own, so that a release changes no model job's code."""

__version__ = "0.1.0"
