"""From validation counts to a fitted model, for each method. Study and estimator both call it."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from steadfair.data.encoder import Encoder
from steadfair.data.groups import check_group_sizes
from steadfair.metrics.cutoff import Accept
from steadfair.models.kinds import Encoded, Repaired, scorer_outputs
from steadfair.models.protocol import Model, Outputs
from steadfair.models.repairs import Blend, Hold, Repair
from steadfair.update.distil import Distillation, Student
from steadfair.update.evidence import Evidence
from steadfair.update.fitters import Crossed, Fit, Fitter
from steadfair.update.holding import blends, group_model, holds
from steadfair.update.rows import RawInputs, UpdateRows
from steadfair.update.search import Boosted, Tried, Tuned
from steadfair.update.selection import Selection, Standing
from steadfair.update.settings import BOOSTS, Goal
from steadfair.update.tally import Tally


@dataclass(frozen=True)
class Solution:
    fit: Fit  # the candidate, which a repair or a student then stands in for
    cutoff: Accept | None
    choice: dict[str, Any]  # in the user's words
    standing: Standing
    frontier: np.ndarray  # rows of gap and gain: what else the method could have chosen
    unconverged: int  # candidates whose validation fits did not all converge
    repair: Repair | None = None
    student: Student | None = None

    def outputs(self, X: Any, old: Callable[[], Outputs], raw: Callable[[], RawInputs]) -> Outputs:
        """On any rows. `old` and `raw` are called only if the method needs them."""
        if self.student:
            return scorer_outputs(self.student.trees, raw().coded)
        new = self.fit.outputs(X, self.cutoff)
        if self.repair is None:
            return new
        return self.repair.outputs(old(), new, raw().linear if isinstance(self.repair, Hold) else X)

    def model(self, new: Callable[[], Model], old: Callable[[], Model], encoder: Encoder) -> Model:
        """The same on raw columns, from the candidate's and the old model's."""
        if self.student:
            return Encoded(encoder.coded(), self.student.trees)
        if self.repair is None:
            return new()
        return Repaired(
            self.repair, old(), new(), encoder if isinstance(self.repair, Hold) else Encoder([])
        )


@dataclass
class Updater:
    fitter: Fitter
    rows: UpdateRows
    tuned: Tuned
    goal: Goal
    raw: Callable[[Fit], RawInputs]  # given the naive fit; called only for a repair
    test_rows: float  # with a label: how many will judge the limits
    keeps_share: bool
    _fits: dict[bytes, tuple[Fit, Accept | None]] = field(default_factory=dict)
    _holds: dict[str, Solution] = field(default_factory=dict)

    @cached_property
    def _plain(self) -> Tried:
        return self.tuned.tried(self.rows.ledger)

    @cached_property
    def _naive(self) -> Tried:
        return self._plain.best(self.goal.metric)

    def _selection(self, notion: str) -> Selection:
        validated = np.count_nonzero(self.rows.sample.y[self.rows.fold >= 0])
        return Selection(self.goal, notion, self._naive.tally, self.test_rows / validated)

    def _crossed(self, point: np.ndarray, factors: np.ndarray | None = None) -> Crossed:
        if factors is None and (kept := self.tuned.validated.crossed):
            return kept[(self.tuned.candidates.point == point).all(axis=1).argmax()]
        return self.fitter.cross(self.rows.sample, self.rows.fold, point, factors)

    def _fit(
        self, point: np.ndarray, factors: np.ndarray | None = None
    ) -> tuple[Fit, Accept | None]:
        key = point.tobytes() + (b"" if factors is None else factors.tobytes())
        if key not in self._fits:
            cutoff = self.fitter.accept
            if (
                cutoff and cutoff.is_share
            ):  # scores on a model's own rows are too sure of themselves
                cutoff = self._crossed(point, factors).cutoff
            self._fits[key] = self.fitter.fit(self.rows.sample, point, factors), cutoff
        return self._fits[key]

    @cached_property
    def _evidence(self) -> Evidence:
        point = self._naive.candidates.point
        raw = self.raw(self._fit(point)[0])
        return Evidence(self.rows, self._crossed(point).outputs, raw, self.keeps_share)

    def _candidate(self, rows: np.ndarray) -> Outputs:
        point, sample = self._naive.candidates.point, self.rows.sample.take(rows)
        fit, cutoff = self._fit(point)
        if len(rows) < len(self.rows.sample) and np.ptp(sample.y[sample.y != 0]):
            fit = self.fitter.fit(sample, point)
        return fit.outputs(sample.X, cutoff)

    @cached_property
    def _group_model(self) -> tuple[np.ndarray, np.ndarray]:
        return group_model(self._evidence)

    def _retrained(self, method: str, notion: str, boosted: Sequence[Boosted] = ()) -> Solution:
        selection, plain = self._selection(notion), self._plain
        tried = Tried.joined([plain, *(each.tried for each in boosted)])
        chosen = self._naive if method == "naive" else tried[selection.choose(tried.tally)]
        point, boost, extra = vars(chosen.candidates).values()
        choice, factors = self.fitter.grid.params(point), None
        if boost >= 0:
            members = boosted[0].members[[boost]]
            factors = 1.0 + extra * self.rows.boosts(method, notion, members)[0]
            choice["extra_weight"] = float(extra)
            if method == "weighted":
                choice["group"] = ", ".join(np.array(self.rows.group_names)[members[0]])
        frontier = np.empty((0, 2)) if method == "naive" else selection.frontier(tried.tally)
        standing, unconverged = selection.standing(chosen.tally), int((~tried.converged).sum())
        return Solution(*self._fit(point, factors), choice, standing, frontier, unconverged)

    def _on_naive(self, notion: str, tally: Tally) -> tuple[Solution, int]:
        """The naive fit, with the figures and the place of the best of these repairs of it."""
        selection = self._selection(notion)
        place = selection.choose(tally)
        standing, frontier = selection.standing(tally[place]), selection.frontier(tally)
        return replace(
            self._retrained("naive", notion), standing=standing, frontier=frontier
        ), place

    def _repaired(self, notion: str, candidates: Iterable[tuple[Repair, Tally]]) -> Solution:
        repairs, tallies = zip(*candidates, strict=True)
        solution, place = self._on_naive(notion, Tally.stack(tallies))
        repair = repairs[place]
        chosen: dict[str, Any] = (
            {"old_share": repair.old_share}
            if isinstance(repair, Blend)
            else {
                "penalties": dict(
                    zip(self.rows.group_names, repair.penalties.tolist(), strict=True)
                )
            }
        )
        return replace(solution, repair=repair, choice=solution.choice | chosen)

    def _held(self, notion: str) -> Solution:
        if notion not in self._holds:
            candidates = holds(self._evidence, notion, self._group_model)
            self._holds[notion] = self._repaired(notion, candidates)
        return self._holds[notion]

    def _distilled(self, notion: str) -> Solution:
        teacher = self._held(notion).repair
        assert isinstance(teacher, Hold)
        distillation = Distillation(self._evidence, teacher, self._candidate)
        solution, place = self._on_naive(notion, distillation.tally())
        student = distillation.student(place)
        return replace(
            solution, student=student, choice=solution.choice | {"strength": student.strength}
        )

    def solve(self, method: str, notion: str, boosted: Iterable[Boosted] = ()) -> Solution:
        """`boosted` holds the validated candidates of the methods that weigh rows."""
        if method != "naive" and self.goal.limits.count:
            check_group_sizes(self.rows.sample.attributes, self.rows.sample.y)
        if method in ("naive", "tuned", *BOOSTS):
            own = [each for each in boosted if (each.method, each.notion) == (method, notion)]
            return self._retrained(method, notion, own)
        if method == "blend":
            return self._repaired(notion, blends(self._evidence))
        return self._held(notion) if method == "hold" else self._distilled(notion)
