"""Methods that retrain with extra weight on some rows. To add one, add it to BOOSTS."""

from collections.abc import Callable

import numpy as np


def _weighted(right: np.ndarray, y: np.ndarray, groups: np.ndarray, notion: str) -> np.ndarray:
    """Mitigation (ii), problem 3.17: one group's old-correct rows; for `eo`, with y = +1."""
    counted = right & (y > 0) if notion == "eo" else right
    return counted & (groups == np.arange(groups.max() + 1)[:, None])


def _congruent(right: np.ndarray, y: np.ndarray, groups: np.ndarray, notion: str) -> np.ndarray:
    """Positive-congruent training: all old-correct rows alike."""
    return right[None]


# Name → the sets of rows that tuning chooses among, one row of booleans each.
BOOSTS: dict[str, Callable[[np.ndarray, np.ndarray, np.ndarray, str], np.ndarray]] = {
    "weighted": _weighted,
    "congruent": _congruent,
}
EXTRA_WEIGHTS = (0.25, 0.5, 1.0, 2.0, 4.0, 10.0, 100.0)
