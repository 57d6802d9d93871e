"""What every method returns, and the choice of the fairness weight."""

from dataclasses import dataclass

import numpy as np

from steadfair.core.scorers import Scorer
from steadfair.metrics.acceptance import acceptance_gap
from steadfair.poison.problem import Problem, rarer_share

RUNS = 16  # fairness weights trained at once
CONSTANT_SHARE = 0.02
_BLOCK_ROWS = 8192


def decisions(scorers: list[Scorer], X: np.ndarray) -> np.ndarray:
    """(models, rows): who is accepted. A block of rows stays in the cache for all the models."""
    blocks = np.array_split(X, 1 + len(X) // _BLOCK_ROWS)
    return np.hstack([[scorer.score(block) > 0 for scorer in scorers] for block in blocks])


@dataclass(frozen=True)
class Sweep:
    """One model for each fairness weight λ, in rising order, with its figures on training rows."""

    weights: np.ndarray
    scorers: list[Scorer]
    gaps: np.ndarray
    positive_rates: np.ndarray
    # For each training row, the chance that its label is wrong, if the method models that.
    suspicion: np.ndarray | None = None
    reliance: float | None = None  # how far the clean rows bear that model out, from 0 to 1
    rarer_label: float = 0.5  # its share of the training rows

    @property
    def constant(self) -> np.ndarray:
        """Which models give almost every row the same answer, more so than the labels do."""
        rarer = np.minimum(self.positive_rates, 1 - self.positive_rates)
        return rarer < min(CONSTANT_SHARE, self.rarer_label / 10)

    @classmethod
    def measure(cls, problem: Problem, weights: np.ndarray, scorers: list[Scorer]) -> "Sweep":
        train = problem.train
        answers = decisions(scorers, train.X)
        gaps = [
            acceptance_gap(accepted, train.y, train.groups, problem.n_groups, problem.notion)
            for accepted in answers
        ]
        rarer = rarer_share(train.y)
        return cls(weights, scorers, np.array(gaps), np.mean(answers, axis=1), rarer_label=rarer)

    def choose(self, max_gap: float) -> int:
        """The smallest weight that meets the bound, or else the one that comes nearest.

        A constant model meets any bound, so it is taken only when nothing else does.
        """
        meets = self.gaps <= max_gap
        for allowed in (meets & ~self.constant, meets):
            if allowed.any():
                return int(allowed.argmax())
        return int(np.argmin(np.nan_to_num(self.gaps, nan=np.inf)))
