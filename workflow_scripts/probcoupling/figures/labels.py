"""What figures call the keys of a table, and the order in which they show them.

A key that is not listed here is shown under its own name, after the listed ones, so a new source
or method needs no change to any figure.
"""

from collections.abc import Iterable, Mapping

import pandas as pd

from probcoupling.analysis.runs import varied_labels, with_varied

METHODS = {
    "lora": "LoRA",
    "fft": "Full fine-tuning",
    "icl": "In context",
    "none": "Untouched",
}
SOURCES = {
    "frequency-concise": "Frequency, concise",
    "frequency-detailed": "Frequency, detailed",
    "asserted-concise": "Asserted, concise",
    "asserted-detailed": "Asserted, detailed",
}
READOUTS = {
    "internal": "Internal",
    "verbalized": "Verbalized",
    "completion": "Completion",
    "constant": "Constant-confidence floor",
}
SETS = {
    "frequency-only": "Frequency-only set",
    "asserted-only": "Asserted-only set",
    "paired": "Paired set",
}
LONGEST_NAME = 44
SIGNIFICANT = 0.05


def present(keys: Iterable[str], known: Mapping[str, str]) -> dict[str, str]:
    """The label of each distinct key, in the order of `known`."""
    found = set(keys)
    listed = {key: label for key, label in known.items() if key in found}
    return listed | {key: shorten(key) for key in sorted(found - set(known))}


def models_by_size(table: pd.DataFrame) -> list[str]:
    """Smallest first, a base model before its chat version, unknown sizes (0) last.

    The varied values of one model, from `varied_models`, keep the table's order.
    """
    models = table.drop_duplicates("model")[["model", "size", "chat"]].to_numpy()
    ordered = sorted(models, key=lambda m: (m[1] <= 0, m[1], m[2], m[0].partition("\n")[0]))
    return [model for model, _, _ in ordered]


def varied_of(table: pd.DataFrame) -> pd.Series:
    """Each row's varied values. A study that varies nothing has no such column."""
    return table.get("varied", pd.Series("", table.index)).fillna("")


def varied_lines(varied: str) -> list[str]:
    return [f"{name} = {label}" for name, label in varied_labels(varied).items()]


def varied_models(table: pd.DataFrame) -> pd.DataFrame:
    """The table with a `model` for each model and varied value, named on several lines."""
    pairs = zip(table["model"], varied_of(table), strict=True)
    return table.assign(model=["\n".join([model, *varied_lines(v)]) for model, v in pairs])


def varied_methods(table: pd.DataFrame) -> tuple[pd.DataFrame, dict[str, str]]:
    """The table with a `method` for each method and varied value, and the label of each."""
    pairs = list(zip(table["method"], varied_of(table), strict=True))
    labels = {
        with_varied(method, varied): shorten("\n".join([label, *varied_lines(varied)]))
        for method, label in present(table["method"], METHODS).items()
        for own, varied in dict.fromkeys(pairs)
        if own == method
    }
    return table.assign(method=[with_varied(*pair) for pair in pairs]), labels


def one_line(name: str) -> str:
    return shorten(name).replace("\n", ", ")


def shorten(name: str) -> str:
    """A name that leaves room for the plot. Both ends stay, as variants differ at the end."""
    half = LONGEST_NAME // 2
    return "\n".join(
        line if len(line) <= LONGEST_NAME else f"{line[: half - 1]}…{line[-half:]}"
        for line in name.split("\n")
    )


def size_label(size: float) -> str:
    return f"{size:.3g}B" if size > 0 else "size unknown"


def number(value: float) -> str:
    """Two decimals, with the minus sign that the axes use and no negative zero."""
    return f"{value:z.2f}".replace("-", "−")


def some(names: Iterable[str], at_most: int = 6) -> str:
    """A list for a footnote, which says how many names it leaves out."""
    names = list(names)
    more = f"; and {len(names) - at_most} more" if len(names) > at_most else ""
    return "; ".join(names[:at_most]) + more


def provenance(table: pd.DataFrame) -> str:
    """The data, what wrote it and how a confidence was read: each can change a result's sign."""
    titles = {"datasets": "Data", "confidence_rule": "Confidence rule", "generator": "Generator"}
    sentences = []
    for column, title in titles.items():
        listed = table.get(column, pd.Series()).dropna().unique()
        values = sorted({value for entry in listed for value in entry.split(", ")})
        if column == "generator" and "questions" in values:
            values.remove("questions")
        if values:
            sentences.append(f"{title}: {', '.join(map(shorten, values))}.")
    return " ".join(sentences)
