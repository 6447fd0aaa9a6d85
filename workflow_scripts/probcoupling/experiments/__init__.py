"""The paper's experiments: the runs, table and figure of each."""
