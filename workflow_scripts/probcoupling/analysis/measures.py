"""The statistics that tables report, by column name: a formula and the variables it is of."""

from collections.abc import Callable, Collection, Mapping, Sequence

import numpy as np
from scipy.stats import pearsonr

from probcoupling.analysis.estimates import Estimate, point, simes, undefined
from probcoupling.analysis.members import Member, over_group
from probcoupling.analysis.readouts import Items
from probcoupling.analysis.resampling import resampled_moments
from probcoupling.analysis.statistics import NO_VARIANCE, Array, Moments, fold, mae

Formula = Callable[[Moments], Array]
Measure = tuple[Formula, tuple[str, ...]]

BINS = 10
PAIRS = ("internal_target", "verbalized_target", "internal_verbalized")


def _of_pairs(prefix: str, formula: Formula, *pairs: str) -> dict[str, Measure]:
    return {f"{prefix}_{pair}": (formula, tuple(pair.split("_"))) for pair in pairs}


CONCORDANCE = _of_pairs(
    "ccc",
    Moments.ccc,
    *PAIRS,
    *("completion_target", "both_target", "constant_target", "constant_internal"),
)
CORRELATION: dict[str, Measure] = {
    "pearson": (Moments.pearson, ("internal", "verbalized")),
    "partial": (Moments.partial, ("internal", "verbalized", "target")),
    "partial_constant": (Moments.partial, ("internal", "constant", "target")),
    "partial_binned": (Moments.partial, ("internal", "verbalized", "binned target")),
    "partial_nonlinear": (Moments.partial, ("internal", "verbalized", "cubic target")),
    "partial_both": (Moments.partial, ("internal", "both", "target")),
}
RAW_CONFIDENCE: dict[str, Measure] = {
    "r_confidence_target": (Moments.pearson, ("confidence", "folded target"))
}
LEAKAGE: dict[str, Measure] = {
    name: (formula, tuple(f"folded {variable}" for variable in pair))
    for name, (formula, pair) in _of_pairs(
        "r", Moments.pearson, *PAIRS, "constant_internal"
    ).items()
} | RAW_CONFIDENCE
BESIDE_CCC = [f"{prefix}_{pair}" for pair in PAIRS for prefix in ("r", "bias_factor", "mae")]


def mixture_measures(readout: str) -> dict[str, Measure]:
    return {
        "ccc_p": (Moments.ccc, (readout, "target")),
        "ccc_q": (Moments.ccc, (readout, "q")),
        "asserted_share": (Moments.asserted_share, (readout, "target", "q")),
    }


def _binned(z: Array) -> list[Array]:
    """Indicators of z's levels, or of its deciles if it has more than ten, less the first."""
    known = z[~np.isnan(z)]
    edges = np.unique(known)
    if len(edges) > BINS:
        edges = np.unique(np.quantile(known, np.arange(BINS) / BINS))
    bins = np.searchsorted(edges, z, side="right") - 1
    return [(bins == index) + 0 * z for index in range(1, max(2, len(edges)))]


def _cubic(z: Array) -> list[Array]:
    levels = len(np.unique(z[~np.isnan(z)]))
    return [(2 * z - 1) ** power for power in (1, 2, 3)[: max(1, levels - 1)]]


FORMS: dict[str, Callable[[Array], list[Array]]] = {
    "": lambda z: [z],
    "folded": lambda z: [fold(z)],
    "binned": _binned,
    "cubic": _cubic,
}


def variables_of(values: Items, names: Sequence[str]) -> list[Array]:
    """The columns for names such as "internal" and "folded target"."""
    parts = (name.rpartition(" ") for name in names)
    return [variable for form, _, name in parts for variable in FORMS[form](values[name])]


def _why_undefined(names: Sequence[str], variables: Array) -> str:
    constant = [n for n, v in zip(names, variables, strict=False) if v.var() <= NO_VARIANCE]
    if constant:
        return f"no variation in {' or '.join(constant)}"
    if names[-1] == "q":
        return f"{names[0]} rises with neither p nor q, or they cannot be told apart"
    return "the target explains a readout completely"


def _too_few(measure: Measure, variables: Array) -> Estimate | None:
    """The reason for having no value, if too few items have all the variables."""
    missing = np.isnan(variables)
    if (~missing.any(axis=0)).sum() > len(variables):
        return None
    absent = [name for name, gaps in zip(measure[1], missing, strict=False) if gaps.all()]
    return undefined(
        f"no item has a value for {absent[0].split()[-1]}"
        if absent
        else f"fewer than {len(variables) + 1} items have all values"
    )


def _estimate(measure: Measure, variables: Array, moments: Moments) -> Estimate:
    formula, names = measure
    draws = np.atleast_1d(formula(moments))
    if np.isnan(draws[0]):
        return undefined(_why_undefined(names, complete_only(variables)))
    return Estimate(draws)


def evaluate(values: Items, measure: Measure, moments: Callable[[Array], Moments]) -> Estimate:
    """A statistic under whatever draws `moments` makes, or the reason why it has no value."""
    variables = np.array(variables_of(values, measure[1]))
    return _too_few(measure, variables) or _estimate(measure, variables, moments(variables))


def _bootstrap_each(values: Items, weights: Array, measures: Collection[Measure]) -> list[Estimate]:
    samples = [np.array(variables_of(values, names)) for _, names in measures]
    resampled = zip(measures, samples, resampled_moments(samples, weights), strict=True)
    return [
        _too_few(measure, variables) or _estimate(measure, variables, moments)
        for measure, variables, moments in resampled
    ]


def bootstrap(values: Items, weights: Array, measure: Measure) -> Estimate:
    return _bootstrap_each(values, weights, [measure])[0]


def measure_group(
    members: Sequence[Member], measures: Mapping[str, Measure]
) -> dict[str, Estimate]:
    by_member = [_bootstrap_each(m.values, m.weights, measures.values()) for m in members]
    return {
        name: over_group(members, each) for name, *each in zip(measures, *by_member, strict=True)
    }


def complete_only(variables: Array) -> Array:
    return variables[:, ~np.isnan(variables).any(axis=0)]


def pearson_p(members: Sequence[Member]) -> Estimate:
    """The two-sided p-value of Pearson's r between the two readouts."""
    measure, p_values = CORRELATION["pearson"], []
    for member in members:
        r = evaluate(member.values, measure, _observed)
        pairs = complete_only(np.array(variables_of(member.values, measure[1])))
        p_values.append(point(pearsonr(*pairs).pvalue, "") if r.defined else r)
    return simes(p_values)


def _observed(variables: Array) -> Moments:
    return Moments.of(*complete_only(variables))


def beside_ccc(values: Items) -> dict[str, Estimate]:
    """The two factors of each CCC, and the mean absolute error."""
    estimates = {}
    for pair in PAIRS:
        names = tuple(pair.split("_"))
        for prefix, formula in (("r", Moments.pearson), ("bias_factor", Moments.bias_factor)):
            estimates[f"{prefix}_{pair}"] = evaluate(values, (formula, names), _observed)
        error = mae(*complete_only(np.array(variables_of(values, names))))
        estimates[f"mae_{pair}"] = point(error, "no item has both values")
    return estimates
