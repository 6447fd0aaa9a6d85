"""Tables as the report prints them: rounded, with each interval beside its estimate."""

from dataclasses import dataclass
from typing import Any

import pandas as pd

from probcoupling.analysis.runs import TRANSFER_SET, varied_labels
from probcoupling.figures.labels import (
    METHODS,
    SETS,
    models_by_size,
    number,
    present,
    provenance,
    varied_lines,
    varied_of,
)

MOST_ROWS = 2000
"""Above the paper's longest table. The page says when it shows fewer rows than there are."""
UNDEFINED = "undefined"
LABELS = ["question", "dataset", "datasets", "source", "method", "varied", "readout", "pi"]
LABELS += ["events", "condition", "set", "span", "layer", "confidence_rule", "seed", "item"]
"""Columns that say what a row is about, besides its model or the size of its transformer."""
ONLY_DRAWN = r"^bin\d+_"
"""The points of the reliability diagrams, which would double the width of their table."""
WORDS = ("undefined", "sources", "varied")
"""Columns in which an empty field has nothing to say, and is not an undefined number."""
SMALL = ("_p", "_q", "rate", "size", "mass", "pi")
"""Endings of columns whose small values two decimals would turn into 0."""
PAPER = {
    "internal": [(0.99, 0.00), (0.74, 0.24), (1.00, 0.00)],
    "verbalized": [(0.91, 0.09), (1.00, 0.00), (1.00, 0.00)],
}
"""The paper's Table 2: mean and standard deviation of the CCC on each of `SETS`."""
PAPER_CELL = "The paper: size L, N = 4,096, 8 seeds"


@dataclass(frozen=True)
class PrintedTable:
    columns: list[str]
    rows: list[tuple[str, ...]]
    """The first field is the row's label, which stays in view."""
    shared: dict[str, str]
    """Columns of words that are the same in every row, which are printed once."""
    total: int


def printed(table: pd.DataFrame, *, sparse: bool = False) -> PrintedTable:
    """In a `sparse` table each row uses only some columns, so an empty field is left blank."""
    settings = {name for text in varied_of(table).unique() for name in varied_labels(text)}
    table = table.drop(columns=list(settings), errors="ignore")  # `varied` repeats them
    table = table.drop(columns=table.filter(regex=ONLY_DRAWN).columns)
    shown, columns = table.head(MOST_ROWS), {}
    for name in table.columns:
        if f"{name}_lo" in table:
            ends = shown[name], shown[f"{name}_lo"], shown[f"{name}_hi"]
            columns[name] = list(map(estimate, *ends))
        elif not (name.endswith(("_lo", "_hi")) and name[:-3] in table):
            columns[name] = [_text(name, value) for value in shown[name]]
    if sparse:
        columns = {
            name: ["" if text == UNDEFINED else text for text in texts]
            for name, texts in columns.items()
        }
    words = table.select_dtypes(exclude="number").columns.drop("model", errors="ignore")
    same = [name for name in words if table[name].nunique(dropna=False) == 1]
    shared = {name: text for name in same if (text := columns.pop(name)[0])}
    keys = [name for name in ("model" if "model" in table else "size", *LABELS) if name in columns]
    labels = {name: columns.pop(name) for name in keys}
    for name in table[list(labels)].select_dtypes("number"):
        labels[name] = [f"{name} {text}" for text in labels[name]]
    joined = [" · ".join(filter(None, parts)) for parts in zip(*labels.values(), strict=True)]
    columns = ({" · ".join(labels): joined} if labels else {}) | columns
    rows = list(zip(*columns.values(), strict=True))
    return PrintedTable(list(columns), rows, shared, len(table))


def estimate(value: float, *interval: float) -> str:
    if pd.isna(value):
        return UNDEFINED
    if not interval:
        return number(value)
    ends = "no interval" if pd.isna(interval[0]) else ", ".join(map(number, interval))
    return f"{number(value)} [{ends}]"


def _text(column: str, value: Any) -> str:
    if pd.isna(value):
        return "" if column in WORDS else UNDEFINED
    if not isinstance(value, float):
        return str(value)
    return f"{value:.3g}" if column.endswith(SMALL) or column in ("p", "q") else number(value)


@dataclass(frozen=True)
class Finding:
    method: str
    verdict: str
    estimate: str
    floors: str
    reason: str


@dataclass(frozen=True)
class Findings:
    questions: list[dict[str, str]]
    """Each with its `question`, `claim` and `statistic`."""
    by_model: dict[str, list[list[Finding]]]
    """For each model and question, a finding per method."""
    provenance: str


def findings(table: pd.DataFrame) -> Findings:
    """A row per model and a column per research question."""
    table = table.assign(varied=varied_of(table))
    questions = table.drop_duplicates("question")[["question", "claim", "statistic"]]
    order = list(present(table["method"], METHODS))
    rows = sorted(table.to_dict("records"), key=lambda row: order.index(row["method"]))
    by_model = {
        model: [
            [_finding(row) for row in rows if (row["model"], row["question"]) == (model, question)]
            for question in questions["question"]
        ]
        for model in models_by_size(table)
    }
    return Findings(questions.to_dict("records"), by_model, provenance(table))


def _finding(row: dict) -> Finding:
    if not row["runs"]:
        return Finding("", row["verdict"], "", "", row["reason"])
    floors = f"The paper's {row['paper_statistic']}: {estimate(row['paper_estimate'])}"
    floors *= pd.notna(row["paper_statistic"])
    for column, name in (("floor", "floor"), ("constant_floor", "constant confidence")):
        if pd.notna(row[column]):
            floors += f", {name} {estimate(row[column])}"
    method = METHODS.get(row["method"], row["method"])
    method += ", on question sets" * (row["generator"] == "questions")
    return Finding(
        ", ".join([method, *varied_lines(row["varied"])]),
        row["verdict"],
        estimate(row["estimate"], row["estimate_lo"], row["estimate_hi"]),
        floors,
        row["reason"],
    )


@dataclass(frozen=True)
class Table2Line:
    readout: str
    origin: str
    values: list[tuple[str, bool]]
    """For each set: the value, and whether only transfer can explain it."""


def beside_the_paper(table: pd.DataFrame) -> list[Table2Line]:
    """The study's Table 2 beside the paper's."""
    lines = []
    for readout, printed in PAPER.items():
        found = {PAPER_CELL: [_mean_and_sd(*value) for value in printed]}
        own = table[table["readout"] == readout]
        for (size, events, condition), rows in own.groupby(
            ["size", "events", "condition"], sort=False
        ):
            seeds = rows["seeds"].max()
            name = "Control, no paired set" if condition == "control" else "This study"
            name += f": size {size}, N = {events:,}, {seeds} seed{'s' * int(seeds > 1)}"
            by_set = rows.set_index("set")
            for column, origin in (("ccc", name), ("ccc_last", f"{name}, last checkpoint")):
                found[origin] = [
                    _mean_and_sd(*by_set.loc[key, [column, f"{column}_sd"]])
                    if key in by_set.index
                    else "no such set"
                    for key in SETS
                ]
        transfer = [key == TRANSFER_SET[readout] for key in SETS]
        for origin, values in found.items():
            lines.append(Table2Line(readout, origin, list(zip(values, transfer, strict=True))))
    return lines


def _mean_and_sd(mean: float, sd: float) -> str:
    return estimate(mean) + ("" if pd.isna(sd) else f" ({number(sd)})")
