"""Comparing two models on the same rows, with 95% intervals that use the pairing."""

import numpy as np

from steadfair.metrics.intervals import Spread

_RESAMPLES = 2000


def paired_mean(ours: np.ndarray, baseline: np.ndarray) -> Spread:
    """The difference of two shares of the same rows, by Agresti and Min's interval."""
    gained, lost = np.sum(ours & ~baseline) + 0.5, np.sum(~ours & baseline) + 0.5
    n = len(ours) + 2
    centre = (gained - lost) / n
    half = 1.959964 * np.sqrt(gained + lost - (gained - lost) ** 2 / n) / n
    return Spread(float((gained - lost) / len(ours)), float(centre - half), float(centre + half))


def paired_spread(ours: np.ndarray, baseline: np.ndarray, groups: np.ndarray, count: int) -> Spread:
    """How much wider our spread of rates between `count` groups is than the baseline's.

    The interval is the percentile bootstrap of each group's 2 × 2 table. Half a row is added to
    every cell, so that a group with no hits is not taken for one that can have none.
    """
    tables = np.bincount(4 * groups + 2 * ours + baseline, minlength=4 * count).reshape(count, 4)
    sizes = tables.sum(axis=1)
    if not sizes.all():
        return Spread(np.nan, np.nan, np.nan)

    def change(cells: np.ndarray) -> np.ndarray:
        our_rates, their_rates = cells @ [0, 0, 1, 1] / sizes, cells @ [0, 1, 0, 1] / sizes
        return np.ptp(our_rates, axis=-1) - np.ptp(their_rates, axis=-1)

    shares = (tables + 0.5) / (sizes[:, None] + 2)
    resampled = np.random.default_rng(0).multinomial(sizes, shares, size=(_RESAMPLES, count))
    value = float(change(tables))
    low, high = np.quantile(change(resampled), [0.025, 0.975])
    return Spread(value, min(value, float(low)), max(value, float(high)))
