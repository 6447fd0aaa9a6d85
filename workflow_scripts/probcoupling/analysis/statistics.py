"""The statistics of appendices D and E.2, with population moments. Undefined is NaN, never 0.

Each formula is written once, on `Moments`, so that one line serves a sample, a stack of samples
or a thousand resamples. The functions on arrays at the end work along the last axis and
broadcast; a NaN among the values gives NaN.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

Array = NDArray[Any]

NO_VARIANCE = 1e-14
"""Masses are float32, so a standard deviation under 1e-7 is rounding, not signal."""


def divide(top: ArrayLike, bottom: ArrayLike) -> Array:
    """`top / bottom`, and NaN unless `bottom` is positive."""
    return np.asarray(top) / np.where(np.asarray(bottom) > 0, bottom, np.nan)


def _beyond_rounding(variance: Array) -> Array:
    return np.where(variance > NO_VARIANCE, variance, np.nan)


@dataclass(frozen=True)
class Moments:
    """Of variables 0, 1, ...: x, y and any covariates. Trailing axes are samples."""

    mean: Array
    cov: Array

    @classmethod
    def of(cls, *variables: ArrayLike) -> "Moments":
        values = np.array(np.broadcast_arrays(*variables), dtype=float)
        n = values.shape[-1]
        mean = divide(values.sum(axis=-1), n)
        centred = values - mean[..., None]
        return cls(mean, divide(np.einsum("i...n,j...n->ij...", centred, centred), n))

    def _mismatch(self) -> Array:
        spread = _beyond_rounding(self.cov[0, 0] + self.cov[1, 1])
        return spread + (self.mean[0] - self.mean[1]) ** 2

    def _scale(self) -> Array:
        return np.sqrt(_beyond_rounding(self.cov[0, 0]) * _beyond_rounding(self.cov[1, 1]))

    def ccc(self) -> Array:
        """Lin's concordance: 2 cov(x, y) / (var x + var y + (mean x - mean y)^2)."""
        return 2 * self.cov[0, 1] / self._mismatch()

    def pearson(self) -> Array:
        return np.clip(self.cov[0, 1] / self._scale(), -1, 1)

    def bias_factor(self) -> Array:
        """C_b, in CCC = Pearson x C_b."""
        return 2 * self._scale() / self._mismatch()

    def spread_ratio(self) -> Array:
        """The standard deviation of x over that of y."""
        return np.sqrt(_beyond_rounding(self.cov[0, 0]) / _beyond_rounding(self.cov[1, 1]))

    def partial(self) -> Array:
        """Pearson's r of what is left of x and y after regressing each on the covariates."""
        cov = self.cov
        for last in range(len(cov) - 1, 1, -1):
            slope = np.nan_to_num(cov[:last, last] / _beyond_rounding(cov[last, last]))
            cov = cov[:last, :last] - slope[:, None] * cov[last, :last]
        return Moments(self.mean, cov).pearson()

    def asserted_share(self) -> Array:
        """beta / (alpha + beta) in x = alpha p + beta q + c with alpha, beta >= 0 (E.2).

        The variables are (x, p, q). With two weights the constrained fit is the free fit if that
        is non-negative, and otherwise the better of the fits on p alone and on q alone.
        """
        (xx, xp, xq), (_, pp, pq), (_, _, qq) = self.cov
        determinant = _beyond_rounding(pp * qq - pq**2)
        alpha, beta = (qq * xp - pq * xq) / determinant, (pp * xq - pq * xp) / determinant
        by_p, by_q = xp / np.sqrt(_beyond_rounding(pp)), xq / np.sqrt(_beyond_rounding(qq))
        share = np.where((alpha >= 0) & (beta >= 0), divide(beta, alpha + beta), by_q > by_p)
        explained = np.maximum(np.maximum(by_p, by_q), 0) ** 2
        defined = (explained > NO_VARIANCE) & (xx > NO_VARIANCE) & ~np.isnan(determinant)
        return np.where(defined, share, np.nan)


def ccc(x: ArrayLike, y: ArrayLike) -> Array:
    return Moments.of(x, y).ccc()


def mae(x: ArrayLike, y: ArrayLike) -> Array:
    errors = np.abs(np.subtract(x, y, dtype=float))
    return divide(errors.sum(axis=-1), errors.shape[-1])


def fold(p: Array) -> Array:
    """The direction-adjusted probability of section 6.3."""
    return np.maximum(p, 1 - p)
