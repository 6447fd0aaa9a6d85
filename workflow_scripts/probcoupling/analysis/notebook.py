"""The tables' own code, on a data frame of prompt rows or on any numbers."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import ArrayLike

from probcoupling.analysis.coupling import Comparison, strata_of
from probcoupling.analysis.estimates import Row, as_row, p_value
from probcoupling.analysis.measures import CONCORDANCE, CORRELATION, bootstrap
from probcoupling.analysis.prompt_rows import columns_for, lay_out
from probcoupling.analysis.readouts import Items, item_readouts
from probcoupling.analysis.resampling import bootstrap_weights
from probcoupling.analysis.settings import Analysis
from probcoupling.analysis.statistics import Array
from probcoupling.errors import InputError, require

DEFAULTS = Analysis()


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
