"""95% intervals for rates, and for the spread between groups' rates."""

from dataclasses import dataclass
from statistics import NormalDist

import numpy as np
from numpy.typing import ArrayLike

ALPHA = 0.05
_FEW = 10  # with fewer hits than this, Wilson's lower bound is too high


@dataclass(frozen=True)
class Spread:
    """The highest rate minus the lowest, with its interval. All NaN when a rate is undefined."""

    value: float
    low: float
    high: float


def rates(hits: ArrayLike, totals: ArrayLike) -> np.ndarray:
    """hits / totals, and NaN where a total is 0."""
    n = np.asarray(totals, dtype=float)
    return np.asarray(hits, dtype=float) / np.where(n > 0, n, np.nan)


def wilson(
    hits: ArrayLike, totals: ArrayLike, alpha: float = ALPHA
) -> tuple[np.ndarray, np.ndarray]:
    """Wilson's interval for each rate, and NaN where a total is 0."""
    z = NormalDist().inv_cdf(1 - alpha / 2)
    p, n = rates(hits, totals), np.asarray(totals, dtype=float)
    centre = (n * p + z * z / 2) / (n + z * z)
    half = z * np.sqrt(n * p * (1 - p) + z * z / 4) / (n + z * z)
    # At p = 0 or 1, rounding would leave the bound a hair from p.
    return np.where(p == 0, 0.0, centre - half)[()], np.where(p == 1, 1.0, centre + half)[()]


def _safe_lower(hits: np.ndarray, totals: np.ndarray, alpha: float) -> np.ndarray:
    """Wilson's lower bounds, or Clopper and Pearson's exact ones where hits are few."""
    lower = wilson(hits, totals, alpha)[0]
    few = (hits > 0) & (hits < _FEW)
    if few.any():
        from scipy.special import betaincinv

        exact = betaincinv(hits[few], totals[few] - hits[few] + 1, alpha / 2)
        lower[few] = np.minimum(lower[few], exact)
    return lower


def spread(hits: ArrayLike, totals: ArrayLike) -> Spread:
    """The highest of the groups' rates minus the lowest; 0 for a single group.

    Newcombe's interval for pᵢ − pⱼ runs from √((pᵢ − lᵢ)² + (uⱼ − pⱼ)²) below the difference to
    √((uᵢ − pᵢ)² + (pⱼ − lⱼ)²) above it, where l and u bound each rate. With Bonferroni's correction
    all pairs hold at once, so the largest of their bounds also bound the largest difference.
    """
    k, n = np.asarray(hits, dtype=float), np.asarray(totals, dtype=float)
    if len(n) == 0 or not (n > 0).all():
        return Spread(np.nan, np.nan, np.nan)
    if len(n) == 1:
        return Spread(0.0, 0.0, 0.0)
    alpha = ALPHA / (len(n) * (len(n) - 1) / 2)
    p = k / n
    pairs = ~np.eye(len(n), dtype=bool)
    difference = p[:, None] - p

    lower, upper = wilson(k, n, alpha)
    high = difference + np.hypot((upper - p)[:, None], p - lower)
    lower, upper = _safe_lower(k, n, alpha), 1 - _safe_lower(n - k, n, alpha)
    low = difference - np.hypot((p - lower)[:, None], upper - p)
    return Spread(float(np.ptp(p)), max(0.0, float(low[pairs].max())), float(high[pairs].max()))
