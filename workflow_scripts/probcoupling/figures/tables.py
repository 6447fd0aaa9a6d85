"""Reading the tables that figures and the report show."""

from pathlib import Path

import pandas as pd

from probcoupling.analysis.csv_file import FORMULA_STARTS

NAMES = (
    "model",
    "dataset",
    "datasets",
    "source",
    "sources",
    "method",
    "generator",
    "varied",
    "item",
)


def read_table(path: Path) -> pd.DataFrame:
    """Only an empty field is undefined: a model called `NA` or `007` keeps its name."""
    if Path(path).suffix == ".parquet":
        return pd.read_parquet(path)
    table = pd.read_csv(
        path, dtype=dict.fromkeys(NAMES, str), keep_default_na=False, na_values=[""]
    )
    for column in table.columns.intersection(NAMES):
        # The quote that keeps a spreadsheet from running a name is no part of the name.
        quoted = table[column].str.startswith(tuple(f"'{start}" for start in FORMULA_STARTS))
        table[column] = table[column].mask(quoted.eq(True), table[column].str[1:])
    return table
