"""CSV files that are safe to open in a spreadsheet."""

from pathlib import Path

import pandas as pd

FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


def _as_text(cell: object) -> object:
    return f"'{cell}" if isinstance(cell, str) and cell.startswith(FORMULA_STARTS) else cell


def write_csv(table: pd.DataFrame, path: Path) -> None:
    """Write `table`, with an apostrophe before any text that would be run as a formula."""
    # With any other line ending, a carriage return inside a cell would go unquoted.
    table.map(_as_text).to_csv(path, index=False, float_format="%.8g", lineterminator="\r\n")
