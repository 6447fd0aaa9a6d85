"""The settings of a study, and how they are read from files and the command line."""
