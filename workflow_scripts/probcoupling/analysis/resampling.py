"""Moments under the bootstrap and under permutations. Draw 0 is always the data as observed."""

from functools import lru_cache

import numpy as np
from numpy.typing import ArrayLike

from probcoupling.analysis.statistics import Array, Moments, divide
from probcoupling.errors import require
from probcoupling.streams import stream

MOST_WEIGHTS = 200_000_000
"""Entities x resamples: 1.6 GB."""
BATCH = 1 << 17
"""Values shuffled at once; they should stay in the processor's cache."""


@lru_cache(maxsize=8)
def bootstrap_weights(dataset: str, entities: int, resamples: int, seed: int) -> Array:
    """How often each entity (row) is in each resample (column): the same for all of its runs."""
    require(
        entities * resamples <= MOST_WEIGHTS,
        f"{resamples} resamples of the {entities} items of {dataset} need too much memory; "
        f"set analysis.bootstrap to {MOST_WEIGHTS // max(entities, 1)} or less",
    )
    rng = stream(seed, dataset, "bootstrap")
    weights = np.ones((entities, resamples + 1))
    for column in weights.T[1:]:
        column[:] = np.bincount(rng.integers(entities, size=entities), minlength=entities)
    weights.flags.writeable = False
    return weights


def resampled_moments(variables: ArrayLike, weights: Array) -> Moments:
    """All resamples' moments in one matrix product. Entities with a NaN weigh nothing."""
    values = np.asarray(variables)
    complete = ~np.isnan(values).any(axis=0)
    centre = values[:, complete].mean(axis=1, keepdims=True)
    terms = np.vstack([complete, np.where(complete, values - centre, 0)])
    i, j = np.triu_indices(len(terms))
    sums = np.empty((len(terms), len(terms), weights.shape[1]))
    sums[i, j] = sums[j, i] = (terms[i] * terms[j]) @ weights
    raw = divide(sums, sums[0, 0])
    mean = raw[0, 1:]
    return Moments(mean + centre, raw[1:, 1:] - mean[:, None] * mean)


def _permuted_sums(
    x: Array, y: Array, strata: Array, permutations: int, rng: np.random.Generator, powers: int
) -> Array:
    """The sum of x y and, with two `powers`, of (x y)^2, as x is shuffled within strata."""
    sums = np.zeros((powers, permutations + 1))
    sums[:, 0] = [x**power @ y**power for power in range(1, powers + 1)]
    by_stratum = np.argsort(strata, kind="stable")
    for members in np.split(by_stratum, np.flatnonzero(np.diff(strata[by_stratum])) + 1):
        step = max(1, BATCH // len(members))
        for start in range(1, permutations + 1, step):
            batch = sums[:, start : start + step]
            copies = np.tile(x[members], (batch.shape[1], 1))
            batch[0] += rng.permuted(copies, axis=1, out=copies) @ y[members]
            if powers == 2:
                batch[1] += copies**2 @ y[members] ** 2
    return sums


def permuted_moments(
    x: Array, y: Array, strata: Array, permutations: int, rng: np.random.Generator
) -> Moments:
    """The moments with x shuffled within strata. Shuffling moves the covariance alone."""
    observed = Moments.of(x, y)
    (products,) = _permuted_sums(x - x.mean(), y - y.mean(), strata, permutations, rng, powers=1)
    cov = np.repeat(observed.cov[..., None], permutations + 1, axis=-1)
    cov[0, 1] = cov[1, 0] = products / len(x)
    return Moments(observed.mean[:, None], cov)


def permuted_t(
    x: Array, y: Array, strata: Array, permutations: int, rng: np.random.Generator
) -> Array:
    """The covariance of centred x and y over its standard error, with x shuffled within strata.

    A test on the plain correlation rejects too often where x and y are unrelated in sign but are
    large for the same entities. This one does not.
    """
    products, squares = _permuted_sums(x, y, strata, permutations, rng, powers=2)
    return products / np.sqrt(squares.clip(min=np.finfo(float).tiny))
