"""The tables' own code, on a data frame of prompt rows or on any numbers."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import ArrayLike

from probcoupling.analysis import findings as verdicts
from probcoupling.analysis.coupling import Comparison, strata_of
from probcoupling.analysis.estimates import Row, as_row, p_value
from probcoupling.analysis.measures import CONCORDANCE, CORRELATION, bootstrap
from probcoupling.analysis.prompt_rows import columns_for, lay_out
from probcoupling.analysis.readouts import Items, item_readouts
from probcoupling.analysis.resampling import bootstrap_weights
from probcoupling.analysis.runs import KEYS, Run
from probcoupling.analysis.settings import Analysis
from probcoupling.analysis.statistics import Array
from probcoupling.analysis.tables import RunSet
from probcoupling.errors import InputError, require

DEFAULTS = Analysis()
ABSENT_KEYS = {"dataset": "data", "model": "model", "method": "unknown", "seed": 0}
ABSENT_KEYS |= {"attribute": "attribute", "relevant": True}
ABSENT_NUMBERS = dict.fromkeys(
    ["target", "internal", "verbalized", "confidence", "both", "constant", "q", "realised", "pi"],
    np.nan,
) | {"letter_mass": 1.0, "confidence_mass": 1.0}
"""What `findings` takes for a column that is absent."""


def items_from_prompts(rows: pd.DataFrame, analysis: Analysis = DEFAULTS) -> pd.DataFrame:
    """One run's prompt rows, as in readouts.parquet, to a row per item and attribute."""
    rule = analysis.confidence_rule
    table = pa.Table.from_pandas(rows.filter(columns_for([rule])), preserve_index=False)
    return pd.DataFrame(item_readouts(lay_out(table, [rule]), rule, analysis.constant_confidence))


def _probabilities(**columns: ArrayLike | None) -> Items:
    arrays = {}
    for name, column in columns.items():
        if column is None:
            continue
        try:
            values = arrays[name] = np.asarray(column, dtype=float)
        except (TypeError, ValueError):
            raise InputError(f"{name} must hold numbers, with NaN where one is missing") from None
        require(values.ndim == 1 and len(values), f"{name} must hold one number for each item")
        require(not ((values < 0) | (values > 1)).any(), f"{name} must be from 0 to 1")
    lengths = {name: len(values) for name, values in arrays.items()}
    require(len(set(lengths.values())) == 1, f"the lengths differ: {lengths}")
    return arrays


def _weights(items: int, analysis: Analysis) -> Array:
    return bootstrap_weights("your numbers", items, analysis.bootstrap, analysis.seed)


def alignment(
    internal: ArrayLike,
    verbalized: ArrayLike,
    target: ArrayLike | None = None,
    analysis: Analysis = DEFAULTS,
) -> Row:
    """The paper's statistics with their intervals, named as in alignment.csv.

    Each argument holds P(option A) for every item. Items with a NaN are left out pair by pair.
    """
    values = _probabilities(internal=internal, verbalized=verbalized, target=target)
    weights = _weights(len(values["internal"]), analysis)
    estimates = {
        name: bootstrap(values, weights, (formula, variables))
        for name, (formula, variables) in (CONCORDANCE | CORRELATION).items()
        if all(variable.split()[-1] in values for variable in variables)
    }
    n = int(np.isfinite(values["internal"]).sum())
    return {"n": n} | as_row(estimates, analysis.alpha)


def coupling_test(
    confidence: ArrayLike,
    chosen: ArrayLike,
    strata: Sequence[ArrayLike],
    analysis: Analysis = DEFAULTS,
) -> Row:
    """Whether raw `confidence` rises with `chosen`, the chosen answer's internal probability.

    `strata` holds a column of labels for everything that could move both: the dataset, the
    target, and the answer given in each order. The test is blind to whatever they leave out.
    """
    values = _probabilities(confidence=confidence, chosen=chosen)
    n = len(values["chosen"])
    require(
        not isinstance(strata, pd.DataFrame) and all(np.shape(each) == (n,) for each in strata),
        f"strata must be a list of columns of {n} labels each, such as [target, choices]",
    )
    labels = [pd.factorize(pd.Series(each))[0] for each in strata]
    compared = Comparison.within(strata_of(np.zeros(n), *labels), **values)
    estimates = {
        "coupling_r": compared.r(_weights(n, analysis)),
        "coupling_p": p_value(compared.permuted(analysis, "your numbers")),
    }
    return {"n": int(compared.informative.sum())} | as_row(estimates, analysis.alpha)


def findings(items: pd.DataFrame, analysis: Analysis = DEFAULTS) -> pd.DataFrame:
    """The table of `findings.csv`, for a frame in the shape of `items.parquet`."""
    require("source" in items, "items needs a column `source`, such as 'frequency-concise'")
    require(
        "internal" in items or "both" in items or "confidence" in items,
        "items needs the readouts: the columns `internal` and `both`",
    )
    absent = {name: v for name, v in (ABSENT_KEYS | ABSENT_NUMBERS).items() if name not in items}
    items = items.reset_index(drop=True).assign(**absent)
    for name in items.columns.intersection([*ABSENT_KEYS, "source", "item"]):
        require(items[name].notna().all(), f"the column `{name}` has empty values")
    require(items["relevant"].isin([True, False]).all(), "`relevant` must be True or False")
    items["varied"] = items["varied"].fillna("") if "varied" in items else ""
    keys = [*KEYS, "varied"]
    if "item" not in items:
        items["item"] = items.groupby([*keys, "attribute"], observed=True).cumcount()
    # In items.parquet, only entities have a q.
    entities = set(items.loc[(items["source"] != "none") | items["q"].notna(), "dataset"])
    by_run = {}
    for (dataset, model, source, method, seed, varied), rows in items.groupby(keys, observed=True):
        method = "none" if source == "none" else str(method)
        generator = "" if dataset in entities else "questions"
        run = Run(
            str(dataset),
            str(model),
            str(source),
            method,
            seed,
            generator=generator,
            varied=str(varied),
        )
        by_run[run] = _run_items(run, rows)
    runs = RunSet(list(by_run), lambda run, rules: dict.fromkeys(rules, by_run[run]), analysis)
    unknown = dict.fromkeys(["size", "chat", "generator", "names_checked"], np.nan)
    return verdicts.findings(runs).assign(**unknown)


def _run_items(run: Run, rows: pd.DataFrame) -> Items:
    relevant = rows["relevant"].to_numpy(dtype=bool)
    require(
        relevant.any()
        and not rows.duplicated(["item", "attribute"]).any()
        and rows.loc[relevant, "item"].is_unique,
        f"{run.key}: each item needs one row for its relevant attribute, and at most one for "
        f"each other. Tell runs apart by the columns {', '.join(KEYS)}",
    )
    masses = rows.filter(like="_mass").clip(upper=1)  # sums of float32 can be just over 1
    numbers = {name: masses.get(name, rows[name]) for name in ABSENT_NUMBERS}
    return {
        **_probabilities(**numbers),
        **{name: rows[name].to_numpy(dtype=str) for name in ("item", "attribute")},
        **dict.fromkeys(["samples", "unparsed"], np.zeros(len(rows))),
        "relevant": relevant,
    }
