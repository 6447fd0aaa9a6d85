"""Moments under the bootstrap and under permutations. Draw 0 is always the data as observed."""

from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import combinations_with_replacement

import numpy as np

from probcoupling.analysis.statistics import Array, Moments, divide
from probcoupling.errors import require
from probcoupling.streams import stream

MOST_WEIGHTS = 200_000_000
"""Entities x resamples: 1.6 GB."""
BATCH = 1 << 15
"""Values shuffled at once; they should stay in the processor's cache."""
MOST_KEPT = 1 << 22
"""Shuffles are kept for the next test if entities x permutations is no more than this: 8 MB."""

StreamNames = tuple[str | int, ...]
Shuffles = tuple[Array, int, Array]
"""A stratum's entities, the number of a permutation, and their orders from that one on."""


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


def resampled_moments(samples: Sequence[Array], weights: Array) -> list[Moments]:
    """All resamples' moments for each set of variables. Entities with a NaN weigh nothing.

    One matrix product serves all the sets, since to read `weights` is most of a small one's cost.
    """
    centres, products = [], []
    for variables in samples:
        complete = ~np.isnan(variables).any(axis=0)
        centres.append(divide(variables[:, complete].sum(axis=1, keepdims=True), complete.sum()))
        terms = np.vstack([complete, np.where(complete, variables - centres[-1], 0)])
        products.append([x * y for x, y in combinations_with_replacement(terms, 2)])
    sums = iter(np.concatenate(products) @ weights)
    moments = []
    for centre in centres:
        raw = np.empty((len(centre) + 1, len(centre) + 1, weights.shape[1]))
        for i, j in combinations_with_replacement(range(len(raw)), 2):
            raw[i, j] = raw[j, i] = next(sums)
        raw = divide(raw, raw[0, 0])
        mean = raw[0, 1:]
        moments.append(Moments(mean + centre, raw[1:, 1:] - mean[:, None] * mean))
    return moments


def _shuffles(
    strata: tuple[float, ...], permutations: int, names: StreamNames
) -> Iterator[Shuffles]:
    """Every stratum's permutations, in batches, from the random stream `names`."""
    rng, labels = stream(*names), np.array(strata)
    by_stratum = np.argsort(labels, kind="stable")
    for members in np.split(by_stratum, np.flatnonzero(np.diff(labels[by_stratum])) + 1):
        step = max(1, BATCH // len(members))
        for start in range(1, permutations + 1, step):
            orders = np.tile(members, (min(step, permutations + 1 - start), 1))
            rng.permuted(orders, axis=1, out=orders)
            yield members, start, orders.astype(np.min_scalar_type(len(labels)))


@lru_cache(maxsize=24)
def _kept_shuffles(
    strata: tuple[float, ...], permutations: int, names: StreamNames
) -> list[Shuffles]:
    """To draw shuffles costs ten times as much as to use them, and many tests have the same."""
    return list(_shuffles(strata, permutations, names))


def _permuted_sums(
    x: Array, y: Array, strata: Array, permutations: int, names: StreamNames, powers: int
) -> Array:
    """The sum of x y and, with two `powers`, of (x y)^2, as x is shuffled within strata."""
    sums = np.zeros((powers, permutations + 1))
    sums[:, 0] = [x**power @ y**power for power in range(1, powers + 1)]
    shuffles = _kept_shuffles if len(x) * permutations <= MOST_KEPT else _shuffles
    for members, start, orders in shuffles(tuple(strata.tolist()), permutations, names):
        batch, shuffled = sums[:, start : start + len(orders)], x.take(orders)
        batch[0] += shuffled @ y[members]
        if powers == 2:
            batch[1] += shuffled**2 @ y[members] ** 2
    return sums


def permuted_moments(
    x: Array, y: Array, strata: Array, permutations: int, names: StreamNames
) -> Moments:
    """The moments with x shuffled within strata. Shuffling moves the covariance alone."""
    observed = Moments.of(x, y)
    (products,) = _permuted_sums(x - x.mean(), y - y.mean(), strata, permutations, names, powers=1)
    cov = np.repeat(observed.cov[..., None], permutations + 1, axis=-1)
    cov[0, 1] = cov[1, 0] = products / len(x)
    return Moments(observed.mean[:, None], cov)


def permuted_t(x: Array, y: Array, strata: Array, permutations: int, names: StreamNames) -> Array:
    """The covariance of centred x and y over its standard error, with x shuffled within strata.

    A test on the plain correlation rejects too often where x and y are unrelated in sign but are
    large for the same entities. This one does not.
    """
    products, squares = _permuted_sums(x, y, strata, permutations, names, powers=2)
    return products / np.sqrt(squares.clip(min=np.finfo(float).tiny))
