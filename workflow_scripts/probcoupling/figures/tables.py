"""Reading the tables that figures and the report show."""

from pathlib import Path

import pandas as pd

NAMES = ("model", "dataset", "datasets", "source", "sources", "method", "generator")


def read_table(path: Path) -> pd.DataFrame:
    """Only an empty cell is undefined: a model called `NA` or `007` keeps its name."""
    table = pd.read_csv(
        path, dtype=dict.fromkeys(NAMES, str), keep_default_na=False, na_values=[""]
    )
    for column in table.columns.intersection(NAMES):
        # The quote that keeps a spreadsheet from running a name is no part of the name.
        table[column] = table[column].str.replace(r"^'(?=[=+\-@\t\r])", "", regex=True)
    return table
