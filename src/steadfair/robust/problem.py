"""What a robust fair fit is asked, and what it answers."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from steadfair.core.scorers import Scorer
from steadfair.metrics.acceptance import STRATA, cells


@dataclass(frozen=True)
class Problem:
    """Minimise the worst loss within `rho` of each row, with the gap at `rho` at most `max_gap`.

    `y` is ±1, `groups` holds codes (−1 for none) and `movable` is a mask over the columns.
    """

    X: np.ndarray
    y: np.ndarray
    groups: np.ndarray
    n_groups: int
    movable: np.ndarray
    rho: float = 0.0
    max_gap: float | None = None
    notion: str = "dp"

    def take(self, rows: np.ndarray | slice) -> "Problem":
        return replace(self, X=self.X[rows], y=self.y[rows], groups=self.groups[rows])

    @cached_property
    def _slots(self) -> np.ndarray:
        return cells(self.y, self.groups, self.n_groups, self.notion) + 1

    @cached_property
    def shares(self) -> np.ndarray:
        """Each cell's share of all rows, as a (strata, groups) table."""
        return self._sums(np.ones(len(self.y))) / len(self.y)

    def _sums(self, values: np.ndarray) -> np.ndarray:
        size = STRATA[self.notion] * self.n_groups + 1
        return np.bincount(self._slots, values, size)[1:].reshape(-1, self.n_groups)

    def cell_means(self, values: np.ndarray) -> np.ndarray:
        """The mean of `values` in each cell; 0 in an empty one."""
        return self._sums(values) / np.maximum(self.shares * len(self.y), 1.0)

    def row_weights(self, pull: np.ndarray) -> np.ndarray:
        """Weights such that mean(weights·values) = Σ pull·cell_means(values)."""
        return np.append(0.0, pull / np.maximum(self.shares, 1e-300))[self._slots]


@dataclass(frozen=True)
class Settings:
    """How to fit. The regulariser is ‖w‖²/2 beside C times the summed loss, as in an SVM."""

    model: str = "linear"
    relaxation: str = "smooth"
    C: float = 1.0
    gamma: float = 0.1
    landmarks: int = 300
    hidden: tuple[int, ...] = (32,)
    seed: int = 0


@dataclass(frozen=True)
class Fit:
    """A model, with its figures on the training rows at the training radius."""

    scorer: Scorer
    robust_accuracy: float
    gap: float
    rates: np.ndarray  # the share robustly accepted in each cell
    bound_met: bool  # true when there is no bound
    constant: bool
