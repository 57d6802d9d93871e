"""A model laid open to attack on some rows."""

from dataclasses import dataclass, replace
from typing import Protocol, Self

import numpy as np

from steadfair.models.kinds import Scorer
from steadfair.robust.attack import blocks, landscape
from steadfair.robust.decisions import Decisions, decide
from steadfair.robust.reach import Reach
from steadfair.robust.threat import Wiring
from steadfair.trees.ensemble import Ensemble


class Exposed(Protocol):
    @property
    def X(self) -> np.ndarray:
        """The rows, in the units that a `Reach` is given in."""

    @property
    def wiring(self) -> Wiring: ...

    def take(self, rows: np.ndarray) -> Self: ...

    def decide(self, reach: Reach, threads: int = 1) -> Decisions: ...

    def promise(self, reach: Reach) -> np.ndarray:
        """A cheap guess at each movable input's effect on these rows."""


@dataclass(frozen=True)
class ExposedScorer:
    scorer: Scorer
    X: np.ndarray
    wiring: Wiring
    refuses: bool = False  # above 0; negating the score instead would move its ties

    def take(self, rows: np.ndarray) -> Self:
        return replace(self, X=self.X[rows])

    def decide(self, reach: Reach, threads: int = 1) -> Decisions:
        found = decide(self.scorer, self.X, reach, threads)
        return replace(found, accepted=found.accepted ^ self.refuses)

    def promise(self, reach: Reach) -> np.ndarray:
        if not isinstance(self.scorer, Ensemble):
            few = self.X[next(blocks(self.scorer, len(self.X)))]
            slopes = landscape(self.scorer, few, reach.movable)(few[:, reach.movable])[1]
            return np.abs(slopes).sum(axis=0) * reach.half
        few, effects = self.X[:500].copy(), np.zeros(len(reach.up))
        for j in np.intersect1d(np.flatnonzero(reach.movable), self.scorer.feature):
            home, scores = few[:, j].copy(), []
            for move in (-reach.down[j], reach.up[j], 0.0):
                few[:, j] = home + move
                scores.append(self.scorer.score(few))
            effects[j] = np.ptp(scores, axis=0).sum()
        return effects[reach.movable]
