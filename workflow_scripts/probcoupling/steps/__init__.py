"""The entry points of jobs. A step is a function `NAME(task, *, SETTINGS)` in one of these modules.

A step imports slow libraries inside its function, so that the other steps start without them.
"""
