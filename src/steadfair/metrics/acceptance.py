"""Gaps between groups in the share accepted, for demographic parity, equal opportunity and odds.

A stratum is a set of rows whose groups are compared: every row for `dp`, the rows with y = +1 for
`eo`, and each label in turn for `eodds`. A cell is one group's rows in one stratum.
"""

import numpy as np

from steadfair.core.errors import InputError, suggestion
from steadfair.metrics.intervals import Spread, spread

STRATA = {"dp": 1, "eo": 1, "eodds": 2}


def cells(y: np.ndarray, group_codes: np.ndarray, n_groups: int, notion: str) -> np.ndarray:
    """Each row's cell, stratum·n_groups + group, or −1 for a row that the notion leaves out."""
    if notion not in STRATA:
        raise InputError(f"notion is {notion!r}. {suggestion(notion, STRATA)}")
    codes = np.asarray(group_codes, dtype=np.int64)
    unfavourable = np.asarray(y) <= 0
    left_out = (codes < 0) | (unfavourable & (notion == "eo"))
    return np.where(left_out, -1, codes + n_groups * (unfavourable & (notion == "eodds")))


def acceptance_counts(
    accepted: np.ndarray, y: np.ndarray, group_codes: np.ndarray, n_groups: int, notion: str
) -> tuple[np.ndarray, np.ndarray]:
    """The accepted rows and all the rows of each cell, as two (strata, groups) tables."""
    slot = cells(y, group_codes, n_groups, notion) + 1
    size = STRATA[notion] * n_groups + 1
    hits = np.bincount(slot[np.asarray(accepted, dtype=bool)], minlength=size)
    totals = np.bincount(slot, minlength=size)
    return hits[1:].reshape(-1, n_groups), totals[1:].reshape(-1, n_groups)


def acceptance_gap(
    accepted: np.ndarray, y: np.ndarray, group_codes: np.ndarray, n_groups: int, notion: str
) -> float:
    """The highest group's share accepted minus the lowest's, averaged over the strata.

    An empty cell has no rate. The gap is NaN when a stratum has fewer than two rates.
    """
    hits, totals = acceptance_counts(accepted, y, group_codes, n_groups, notion)
    rates = [h[t > 0] / t[t > 0] for h, t in zip(hits, totals, strict=True)]
    return float(np.mean([np.ptp(rate) if len(rate) > 1 else np.nan for rate in rates]))


def acceptance_gap_interval(
    accepted: np.ndarray, y: np.ndarray, group_codes: np.ndarray, n_groups: int, notion: str
) -> Spread:
    """The gap with its 95% interval. All NaN when a cell is empty, as its rate is unknown."""
    hits, totals = acceptance_counts(accepted, y, group_codes, n_groups, notion)
    spreads = [spread(h, t) for h, t in zip(hits, totals, strict=True)]
    # The strata share no rows, so their errors add in quadrature; averaging the ends is wider.
    value, low, high = np.mean([(each.value, each.low, each.high) for each in spreads], axis=0)
    return Spread(float(value), float(low), float(high))
