"""CSV files that are safe to open in a spreadsheet."""

from pathlib import Path

import pandas as pd

FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


def _as_text(value: object) -> object:
    return f"'{value}" if isinstance(value, str) and value.startswith(FORMULA_STARTS) else value


def write_csv(table: pd.DataFrame, path: Path) -> None:
    """Write `table`, with an apostrophe before any text that would be run as a formula."""
    # With any other line ending, a carriage return inside a value would go unquoted.
    table.map(_as_text).to_csv(path, index=False, float_format="%.8g", lineterminator="\r\n")
