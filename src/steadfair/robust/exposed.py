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
from steadfair.trees.zeros import zero_as_missing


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
    zero_is_missing: bool = False  # as for XGBoost on a sparse table; such a cell still moves

    def scores(self) -> np.ndarray:
        return self.scorer.score(self._emptied(True) if self.zero_is_missing else self.X)

    def _emptied(self, columns: np.ndarray | bool) -> np.ndarray:
        return np.where((self.X == 0) & columns, np.nan, self.X)

    def take(self, rows: np.ndarray) -> Self:
        return replace(self, X=self.X[rows])

    def decide(self, reach: Reach, threads: int = 1) -> Decisions:
        scorer, X = self.scorer, self.X
        if self.zero_is_missing:
            assert isinstance(scorer, Ensemble)
            near = reach.movable & ((reach.down >= X) & (-reach.up <= X)).any(axis=0)
            scorer, X = zero_as_missing(scorer, near), self._emptied(~near)
        found = decide(scorer, X, reach, threads)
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
