"""From validation counts to a fitted model, for each method."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from steadfair.models.repairs import Blend, Hold, Outputs, Repair
from steadfair.update.boosts import BOOSTS
from steadfair.update.learners import Fit, Learner, out_of_fold
from steadfair.update.repair import FITTERS, Evidence
from steadfair.update.search import Rows, Tried
from steadfair.update.selection import Selection
from steadfair.update.tally import Tally

METHODS = ("naive", "tuned", *BOOSTS, *FITTERS)


@dataclass(frozen=True)
class Solution:
    fit: Fit
    repair: Repair | None
    tally: Tally  # its validation counts
    params: dict[str, Any]
    boost: int = -1
    extra: float = 0.0
    unconverged: int = 0  # candidates whose validation fits did not all converge


@dataclass
class Updater:
    learner: Learner
    rows: Rows
    plain: Tried
    metric: str
    select: dict[str, float | None]
    old_scores: np.ndarray
    encoded: Callable[[], np.ndarray]  # the rows as numbers, for the group model of `hold`
    _fits: dict[Any, Fit] = field(default_factory=dict)

    @cached_property
    def naive(self) -> Tried:
        return self.plain[[int(np.argmax(self.plain.tally.scores(self.metric)))]]

    @cached_property
    def evidence(self) -> Evidence:
        rows, point = self.rows, self.naive.candidates.point[0]
        new, _ = out_of_fold(self.learner, rows.X, rows.y, rows.fold, point)
        held = np.flatnonzero(rows.fold >= 0)
        old = Outputs(rows.old, self.old_scores).take(held)
        return Evidence(self.encoded()[held], rows.y[held], rows.groups[held], old, new.take(held))

    def _fit(self, point: np.ndarray, weights: np.ndarray | None) -> Fit:
        key = (point.tobytes(), None if weights is None else weights.tobytes())
        if key not in self._fits:
            self._fits[key] = self.learner.fit(self.rows.X, self.rows.y, point, weights)
        return self._fits[key]

    def solve(self, method: str, notion: str, boosted: list[Tried] | None = None) -> Solution:
        """`boosted` holds the validated candidates of a method of BOOSTS."""
        selection = Selection(self.metric, notion, self.naive.tally, **self.select)
        tried = Tried.joined([self.plain, *(boosted or [])])
        selects = method == "tuned" or method in BOOSTS
        chosen = tried[[selection.choose(tried.tally)]] if selects else self.naive
        point, boost, extra = (each[0] for each in vars(chosen.candidates).values())
        weights = None if boost < 0 else 1.0 + extra * self.rows.boosts(method, notion)[boost]
        repair = FITTERS[method](self.evidence, selection) if method in FITTERS else None
        return Solution(
            self._fit(point, weights),
            repair,
            self.evidence.tally(repair) if repair else chosen.tally,
            self.learner.grid.params(point),
            int(boost),
            float(extra),
            int((~tried.converged).sum()),
        )

    def worthwhile(self, solution: Solution) -> bool:
        """Whether it beats the old model (3.12).

        Where the naive update does not, a search among near-copies of the old model finds a
        small gain by luck, so the gain must then exceed three standard errors.
        """
        naive, tally = self.naive.tally, solution.tally
        luck = 0 if naive.gain(self.metric) > 0 else 3 * tally.gain_error(self.metric)
        return tally.gain(self.metric) > luck

    def choice(self, method: str, solution: Solution, groups: Sequence[str]) -> dict[str, Any]:
        """What was chosen, in the user's words. `groups` are the groups' names."""
        choice = dict(solution.params)
        if solution.boost >= 0:
            choice["extra_weight"] = solution.extra
            if method == "weighted":
                choice["group"] = groups[solution.boost]
        if isinstance(solution.repair, Hold):
            names = [groups[code] for code in np.unique(self.evidence.groups) if code >= 0]
            choice["penalties"] = dict(zip(names, solution.repair.penalties.tolist(), strict=True))
        if isinstance(solution.repair, Blend):
            choice["old_share"] = solution.repair.old_share
        return choice
