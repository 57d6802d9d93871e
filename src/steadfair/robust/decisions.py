"""Which rows a model accepts, and which of its decisions an attacker can reverse."""

from dataclasses import dataclass

import numpy as np

from steadfair.core.scorers import Linear, Scorer
from steadfair.robust.attack import attack
from steadfair.robust.certify import score_bounds


@dataclass(frozen=True)
class Decisions:
    """One flag a row. A row may be neither `flipped` nor `certified`: then nobody knows."""

    accepted: np.ndarray  # where the row stands
    flipped: np.ndarray  # a point of the ball with the other decision was found
    certified: np.ndarray  # there is provably no such point

    @property
    def robustly_accepted(self) -> np.ndarray:
        return self.accepted & ~self.flipped

    def robustly_right(self, y: np.ndarray) -> np.ndarray:
        return (self.accepted == (y > 0)) & ~self.flipped

    def robust_accuracy(self, y: np.ndarray) -> float:
        return float(self.robustly_right(y).mean())


def decide(scorer: Scorer, X: np.ndarray, rho: float, movable: np.ndarray) -> Decisions:
    """Certify the rows that can be certified, and attack the rest."""
    accepted = scorer.score(X) > 0
    low, high = score_bounds(scorer, X, rho, movable)
    certified = np.where(accepted, low > 0, high <= 0)
    flipped = ~certified
    if not isinstance(scorer, Linear):
        # One step reverses most decisions that can be reversed, at a hundredth of the cost.
        flipped[:] = False
        for effort in ({"steps": 1, "starts": 1}, {}):
            rows = np.flatnonzero(~certified & ~flipped)
            towards = np.where(accepted[rows], -1.0, 1.0)
            moved = attack(scorer, X[rows], towards, rho, movable, **effort)
            flipped[rows] = (scorer.score(moved) > 0) != accepted[rows]
    return Decisions(accepted, flipped, certified)


def is_constant(accepted: np.ndarray, y: np.ndarray) -> bool:
    """Whether the rarer decision is made less than a tenth as often as the rarer label occurs."""
    share, base = accepted.mean(), np.mean(y > 0)
    return bool(min(share, 1 - share) < 0.1 * min(base, 1 - base))


def constant_accuracy(y: np.ndarray) -> float:
    """What giving everyone the commoner label scores, at any radius."""
    return float(max(np.mean(y > 0), np.mean(y <= 0)))
