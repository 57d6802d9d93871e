"""What every method is given."""

from dataclasses import dataclass, replace

import numpy as np

from steadfair.core.scorers import Linear, Network

STEPS, FEWEST_STEPS, MOST_STEPS = 300, 100, 10_000
MOST_UNITS = 512
ROBUSTNESS = 0.9  # FR-Train's λ₂, against 0.1 for the cross-entropy, which the attacker controls


def rarer_share(y: np.ndarray) -> float:
    """The rarer label's share of the rows, counting at least one row."""
    favourable = int(np.sum(y > 0))
    return max(1, min(favourable, len(y) - favourable)) / len(y)


def steps_for(steps: int, y: np.ndarray) -> int:
    """Up to ten times as many where one label is under a tenth of the rows: its weights must
    grow large, and their slope is small."""
    rarer = max(rarer_share(y), 0.015)
    return min(steps * max(1, round(0.15 / rarer)), MOST_STEPS)


@dataclass(frozen=True)
class Rows:
    """Inputs, labels (±1) and group codes (−1 for no group)."""

    X: np.ndarray
    y: np.ndarray
    groups: np.ndarray

    def __len__(self) -> int:
        return len(self.y)

    def take(self, rows: np.ndarray) -> "Rows":
        return Rows(self.X[rows], self.y[rows], self.groups[rows])

    def relabel(self, y: np.ndarray) -> "Rows":
        return replace(self, y=y)

    def flip(self, rows: np.ndarray) -> "Rows":
        y = self.y.copy()
        y[rows] *= -1
        return self.relabel(y)


@dataclass(frozen=True)
class Scaling:
    """The change of units that training works in, so that one learning rate suits any table."""

    centre: np.ndarray
    scale: np.ndarray

    @classmethod
    def of(cls, X: np.ndarray) -> "Scaling":
        # Standardising a rare 0/1 column would make its few rows the loudest in the table.
        as_is = ((X == 0) | (X == 1)).all(axis=0) | (np.ptp(X, axis=0) == 0)
        spread = X.std(axis=0, dtype=np.float64)
        return cls(X.mean(axis=0, dtype=np.float64), np.where(as_is, 1.0, spread))

    def apply(self, X: np.ndarray) -> np.ndarray:
        scaled = X - self.centre
        scaled /= self.scale
        return scaled

    def undo(self, scorer: Linear | Network) -> Linear | Network:
        """The scorer of raw inputs that equals `scorer` on scaled ones, less their padding."""
        inputs = len(self.scale)
        if isinstance(scorer, Linear):
            w = scorer.w[:inputs] / self.scale
            return Linear(w, float(scorer.b - self.centre @ w))
        W = scorer.weights[0][:inputs] / self.scale[:, None]
        b = scorer.biases[0] - self.centre @ W
        return Network([W, *scorer.weights[1:]], [b, *scorer.biases[1:]])


@dataclass(frozen=True)
class Problem:
    """Training rows whose labels may be wrong, and clean rows whose labels are right."""

    train: Rows
    clean: Rows
    scaling: Scaling
    n_groups: int
    notion: str = "dp"
    max_gap: float = 0.05
    hidden: tuple[int, ...] = ()
    steps: int = STEPS
    robustness: float = ROBUSTNESS
    seed: int = 0
    only: int | None = None  # train just this place of the sweep
