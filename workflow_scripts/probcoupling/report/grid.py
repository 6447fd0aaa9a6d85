"""Tables as the report prints them: rounded, with each interval beside its estimate."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import pandas as pd

from probcoupling.figures.labels import number

MOST_ROWS = 2000
"""Above the paper's longest table. The page says when it shows fewer rows than there are."""
UNDEFINED = "undefined"
WORDS = ("undefined", "control", "sources")
"""Columns in which an empty cell has nothing to say, and is not an undefined number."""
SMALL = ("_p", "_q", "rate", "size", "mass", "pi")
"""Endings of columns whose small values two decimals would turn into 0."""


@dataclass(frozen=True)
class Grid:
    columns: list[str]
    rows: list[tuple[str, ...]]
    shared: dict[str, str]
    """Columns of words that are the same in every row, which are printed once."""
    total: int


def grid(table: pd.DataFrame, *, sparse: bool = False) -> Grid:
    """In a `sparse` table each row uses only some columns, so an empty cell is left blank."""
    shown, columns = table.head(MOST_ROWS), {}
    for name in table.columns:
        if f"{name}_lo" in table:
            ends = shown[name], shown[f"{name}_lo"], shown[f"{name}_hi"]
            columns[name] = list(map(estimate, *ends))
        elif not (name.endswith(("_lo", "_hi")) and name[:-3] in table):
            columns[name] = [_cell(name, value) for value in shown[name]]
    if sparse:
        columns = {
            name: ["" if cell == UNDEFINED else cell for cell in cells]
            for name, cells in columns.items()
        }
    words = table.select_dtypes(exclude="number").columns.drop("model", errors="ignore")
    same = [name for name in words if len(table) > 1 and table[name].nunique(dropna=False) == 1]
    shared = {name: columns.pop(name)[0] for name in same}
    return Grid(list(columns), list(zip(*columns.values(), strict=True)), shared, len(table))


def estimate(value: float, *interval: float) -> str:
    if pd.isna(value):
        return UNDEFINED
    if not interval:
        return number(value)
    ends = "no interval" if pd.isna(interval[0]) else ", ".join(map(number, interval))
    return f"{number(value)} [{ends}]"


def flatten(nested: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, str]]:
    """Settings or counts by dotted key."""
    for key, value in nested.items():
        if isinstance(value, Mapping) and value:
            yield from flatten(value, f"{prefix}{key}.")
        elif isinstance(value, list | tuple | Mapping):
            yield f"{prefix}{key}", ", ".join(map(str, value)) or "none"
        else:
            yield f"{prefix}{key}", "not set" if value is None else str(value)


def _cell(column: str, value: Any) -> str:
    if pd.isna(value):
        return "" if column in WORDS else UNDEFINED
    if not isinstance(value, float):
        return str(value)
    return f"{value:.3g}" if column.endswith(SMALL) else number(value)
