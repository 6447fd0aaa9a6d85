"""The nudge's table and its finding, from the runs' `nudge.parquet`. docs/nudge.md has the rule."""

from collections.abc import Mapping, Sequence
from dataclasses import astuple, dataclass, replace

import numpy as np
import pandas as pd
from scipy.stats import norm

from probcoupling.analysis.estimates import (
    Estimate,
    Row,
    as_row,
    benjamini_hochberg,
    with_intervals,
)
from probcoupling.analysis.findings import (
    COLUMNS,
    NOT_DETECTED,
    POWER,
    SMALL,
    SUPPORTED,
    TOO_LITTLE,
    things_of,
    why_too_little,
)
from probcoupling.analysis.members import grouped
from probcoupling.analysis.resampling import bootstrap_weights
from probcoupling.analysis.runs import Run
from probcoupling.analysis.settings import Analysis
from probcoupling.analysis.statistics import Array, divide
from probcoupling.analysis.tables import as_table, with_varied_columns
from probcoupling.streams import stream

Nudged = Mapping[Run, pd.DataFrame]
"""The rows of each run's `nudge.parquet`."""

TABLE = ["dataset", "model", "source", "method", "span", "layer", "n"]
TABLE += [*with_intervals("cosine", "slope", "rise"), "size", "chat", "seeds", "confidence_rule"]
TABLE += ["generator", "names_checked", "letter_mass", "confidence_mass", "low_mass"]
MASSES = ["letter_mass", "confidence_mass"]
SPAN_WORDS = {"evidence": "the evidence", "options": "the options", "answer": "the last token"}
FAINT = "where a push hardly moves the stated number"

ALIGNED = 0.1
"""The readouts share directions at a layer if a mean cosine is significant and at least this."""
SMALLEST_SLOPE = 1e-3
"""Under this, a push hardly moves the stated number. A cosine has no scale, so it cannot tell."""
SMALLEST_ERROR = 1e-3
"""No standard error counts as less, so that rounding is never significant."""
FLIPS_AT_ONCE = 250


def by_span_and_layer(nudged: Nudged, analysis: Analysis) -> pd.DataFrame:
    """A row for each span and layer of each run, with its seeds averaged within each entity."""
    rows = []
    for runs in grouped(_in_order(nudged), lambda run: replace(run, seed=0)):
        run, cosine = runs[0], _by_entity(nudged, runs, "cosine")
        weights = bootstrap_weights(run.dataset, len(cosine), analysis.bootstrap, analysis.seed)
        values = {"cosine": cosine, "slope": _by_entity(nudged, runs, "slope")}
        values["rise"] = _rise(cosine)
        means = {
            name: divide(each.fillna(0).T.to_numpy() @ weights, each.notna().T.to_numpy() @ weights)
            for name, each in values.items()
        }
        shared = _described(nudged, runs, analysis) | {"dataset": run.dataset, "source": run.source}
        for index, ((span, layer), n) in enumerate(cosine.count().items()):
            reason = "" if n else "a readout does not depend on these states"
            estimates = {name: Estimate(draws[index], reason) for name, draws in means.items()}
            place = {"span": span, "layer": layer, "n": n}
            rows.append(shared | place | as_row(estimates, analysis.alpha))
    return as_table(rows, TABLE)


def with_nudge_findings(findings: pd.DataFrame, nudged: Nudged, analysis: Analysis) -> pd.DataFrame:
    """`findings` with a row for each model and method that was nudged, after the model's others."""
    groups = grouped(_in_order(nudged), lambda r: (r.model, r.method, r.varied, r.on_questions))
    rows = [_described(nudged, runs, analysis) for runs in groups]
    tests = [
        _Test.of(_by_entity(nudged, runs, "cosine"), _by_entity(nudged, runs, "slope"), analysis)
        for runs in groups
    ]
    for row, test in zip(rows, tests, strict=True):
        row["p"] = np.nan if row["low_mass"] or test.n < analysis.fewest_entities else test.p
    count = max(1, sum(not np.isnan(row["p"]) for row in rows))
    for row, test, q in zip(rows, tests, benjamini_hochberg([r["p"] for r in rows]), strict=True):
        row |= {"q": q, **test.numbers(analysis.alpha, count)}
        row["verdict"], row["reason"] = _verdict(row, test, analysis)
        row |= {"question": "nudge", "claim": "The readouts share computation", "statistic": "rise"}
    if not rows:
        return findings
    own = with_varied_columns(pd.DataFrame(rows, columns=COLUMNS), [row["varied"] for row in rows])
    tables = [findings, own.assign(depth=pd.array([row["depth"] for row in rows], "Int64"))]
    return pd.concat(tables).sort_values(["size", "model"], kind="stable", ignore_index=True)


def _in_order(nudged: Nudged) -> list[Run]:
    return sorted(nudged, key=lambda run: (run.size, run.model, astuple(run)))


def _by_entity(nudged: Nudged, runs: Sequence[Run], column: str) -> pd.DataFrame:
    """A row for each entity and a column for each span and layer, averaged over `runs`."""
    rows = pd.concat(nudged[run].assign(dataset=run.dataset) for run in runs)
    means = rows.groupby(["dataset", "item", "span", "layer"])[column].mean()
    return means.unstack(["span", "layer"]).sort_index(axis=1)[list(rows["span"].unique())]


def _rise(cosine: pd.DataFrame) -> pd.DataFrame:
    """Each entity's cosine less its cosine at layer 0 of the same span."""
    return cosine - cosine[[(span, 0) for span, _ in cosine]].to_numpy()


def _described(nudged: Nudged, runs: Sequence[Run], analysis: Analysis) -> Row:
    masses = pd.DataFrame([nudged[run][MASSES].mean() for run in runs])
    listed = {"sources": "source", "datasets": "dataset", "generator": "generator"}
    return {
        **{key: getattr(runs[0], key) for key in ("model", "size", "chat", "method", "varied")},
        **{
            column: ", ".join(sorted({getattr(run, key) for run in runs}))
            for column, key in listed.items()
        },
        "runs": len(runs),
        "seeds": len({run.seed for run in runs}),
        "confidence_rule": "scale" if "on_scale" in nudged[runs[0]] else analysis.confidence_rule,
        "names_checked": all(run.names_checked for run in runs),
        **masses.mean(),
        "low_mass": not (masses >= analysis.low_mass).all(axis=None),
    }


@dataclass(frozen=True)
class _Test:
    """Whether a mean cosine, or its rise over layer 0, is above 0 at any span and layer.

    All are tested at once: each t is compared with the largest t of any of them when the signs of
    whole entities are flipped at random (Westfall and Young's max-T).
    """

    n: int
    places: pd.DataFrame
    """By span and layer: `cosine` and `rise`, each with its standard error and its p-value."""
    largest_t: Array

    @classmethod
    def of(cls, cosine: pd.DataFrame, slope: pd.DataFrame, analysis: Analysis) -> "_Test":
        values = np.hstack([cosine, _rise(cosine)])
        counts, filled = (~np.isnan(values)).sum(axis=0), np.nan_to_num(values)
        squares = (filled**2).sum(axis=0)

        def moments(signs: Array) -> tuple[Array, Array]:
            mean = divide(signs @ filled, counts)
            variance = divide(divide(squares, counts) - mean**2, counts - 1)
            return mean, np.sqrt(variance.clip(min=SMALLEST_ERROR**2))

        random, flips = stream(analysis.seed, "nudge"), analysis.permutations
        largest = []
        for start in range(0, flips, FLIPS_AT_ONCE):
            signs = random.choice([-1.0, 1.0], (min(FLIPS_AT_ONCE, flips - start), len(values)))
            largest += list(np.nan_to_num(np.divide(*moments(signs))).max(axis=1))
        mean, error = moments(np.ones(len(values)))
        reached = np.array(largest)[:, None] >= np.nan_to_num(mean / error) - 1e-9
        p = (1 + reached.sum(axis=0)) / (1 + flips)
        columns = {
            name + end: half
            for end, numbers in {"": mean, "_error": error, "_p": p}.items()
            for name, half in zip(("cosine", "rise"), np.split(numbers, 2), strict=True)
        }
        places = pd.DataFrame(columns, cosine.columns)
        # A cosine that only climbs back from below 0 shows nothing shared, so it must be positive.
        places["gain"] = places[["cosine", "rise"]].min(axis=1, skipna=False)
        places["p"] = places[["cosine_p", "rise_p"]].max(axis=1)
        places["moves"] = (slope.mean() >= SMALLEST_SLOPE).astype(float)
        return cls(int(cosine.notna().any(axis=1).sum()), places, np.array(largest))

    @property
    def p(self) -> float:
        return float(self.places["p"].min())

    def peak(self, alpha: float) -> pd.Series:
        """The place above layer 0 that gains most, among the significant ones if there are any.

        Of those, the ones where a push moves the stated number come first.
        """
        above = self.places.drop(0, level="layer")
        found = above[above["p"] <= alpha]
        order = ["moves", "gain"] if len(found) else ["gain"]
        return (found if len(found) else above).sort_values(order, ascending=False).iloc[0]

    def aligned_places(self, alpha: float) -> pd.DataFrame:
        return self.places[(self.places["cosine_p"] <= alpha) & (self.places["cosine"] >= ALIGNED)]

    def aligned(self, alpha: float) -> list[int]:
        """The unbroken stretch of aligned layers around the highest cosine. It may be empty."""
        layers = self.aligned_places(alpha)["cosine"].groupby("layer").max()
        stretch = np.cumsum(np.diff(layers.index, prepend=-2) > 1)
        return list(layers.index[stretch == stretch[layers.argmax()]]) if len(layers) else []

    def numbers(self, alpha: float, tests: int) -> Row:
        """The interval holds for all places at once, so it allows for choosing the highest."""
        peak = self.peak(alpha)
        error = peak["rise_error" if peak["rise"] <= peak["cosine"] else "cosine_error"]
        for_interval, for_test = np.quantile(self.largest_t, [1 - alpha / 2, 1 - alpha / tests])
        usual_error = self.places.drop(0, level="layer")[["cosine_error", "rise_error"]].max(axis=1)
        spread = np.sqrt(1 + for_test**2 / (2 * max(self.n - 1, 1)))  # of a t that is not null
        return {
            "n": self.n,
            "estimate": peak["gain"],
            "estimate_lo": peak["gain"] - for_interval * error,
            "estimate_hi": peak["gain"] + for_interval * error,
            "detectable": (for_test + norm.ppf(POWER) * spread) * usual_error.median(),
            "depth": max(self.aligned(alpha), default=None),
        }


def _verdict(row: Row, test: _Test, analysis: Analysis) -> tuple[str, str]:
    """The verdict and its sentence."""
    things = things_of(row)
    if why := why_too_little(row, "were nudged", analysis):
        return TOO_LITTLE, why
    if layers := test.aligned(analysis.alpha):
        start = f"from layer {layers[0]} " if layers[0] else ""
        highest = test.places["cosine"].groupby("layer").max()
        depth = (
            f"Both readouts depend in part on the same directions {start}up to layer {layers[-1]} "
            f"of {len(highest)} (cosine at most {highest[layers].max():.2f})"
        )
        later = test.aligned_places(analysis.alpha).query(f"layer > {layers[-1]}")["moves"]
        if len(later):
            depth += ", and again later" + f", {FAINT}" * (not later.any())
    else:
        depth = f"No layer was found where the readouts' directions have a cosine of {ALIGNED}"
    if row["q"] > analysis.alpha:
        power = f"{test.n} {things} would show a rise of {row['detectable']:.2f} four times in five"
        cause = ", so their common input may explain it" if layers and not layers[0] else ""
        return NOT_DETECTED, f"{depth}; no rise over layer 0 was found{cause}, and {power}."
    peak = test.peak(analysis.alpha)
    span, layer = peak.name
    verdict = SUPPORTED if peak["moves"] and peak["gain"] >= analysis.smallest_effect else SMALL
    meaning = f"which points{' weakly' * (verdict == SMALL)} to shared computation"
    return verdict, (
        f"{depth}; on {SPAN_WORDS[span]} the cosine rises from {peak['cosine'] - peak['rise']:z.2f}"
        f" at layer 0 to {peak['cosine']:.2f} at layer {layer}, "
        f"{meaning if peak['moves'] else FAINT}."
    )
