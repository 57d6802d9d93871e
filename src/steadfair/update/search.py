"""Tuning: every candidate, or coarse to fine. Neither depends on the selection rule."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product
from typing import Any, Self

import numpy as np

from steadfair.core.store import Tree
from steadfair.update.boosts import BOOSTS
from steadfair.update.grid import Candidates, lattice
from steadfair.update.learners import Learner, Validated
from steadfair.update.tally import Ledger, Tally

_COARSE = 8  # values of an axis that the first pass tries
_REACH = 3  # extra weights tried on either side of a promising one
_LEADERS = 3  # best-scoring candidates whose neighbourhoods are always searched
# Refining follows the lowest gap within each of these relative losses of score, which span what
# the selection rules ask for.
_TOLERANCES = (0.0, 0.02, 0.05, 0.1)


@dataclass(frozen=True)
class Rows:
    """The training rows of an update. `old` is true where the old model accepts."""

    X: Any
    y: np.ndarray
    groups: np.ndarray
    old: np.ndarray
    fold: np.ndarray

    @property
    def ledger(self) -> Ledger:
        return Ledger.of(self.y, self.groups, self.old, self.fold >= 0)

    def boosts(self, method: str, notion: str) -> np.ndarray:
        return BOOSTS[method](self.old == (self.y > 0), self.y, self.groups, notion)


@dataclass(frozen=True)
class Tried:
    """Candidates with their validation counts."""

    candidates: Candidates
    tally: Tally
    converged: np.ndarray

    def __getitem__(self, rows: Any) -> "Tried":
        return Tried(self.candidates[rows], self.tally[rows], self.converged[rows])

    @classmethod
    def joined(cls, parts: Sequence["Tried"]) -> "Tried":
        """In one order, however the work was divided: the lightest weights first."""
        candidates = Candidates.joined([part.candidates for part in parts])
        tally = Tally(np.concatenate([part.tally.right for part in parts]), parts[0].tally.totals)
        whole = cls(candidates, tally, np.concatenate([part.converged for part in parts]))
        return whole[np.lexsort((*candidates.point.T[::-1], candidates.boost, candidates.extra))]

    @classmethod
    def counted(cls, candidates: Candidates, validated: Validated, ledger: Ledger) -> "Tried":
        tally = ledger.count_packed(validated.accepted)
        return cls.joined([cls(candidates, tally, validated.converged)])

    def to_tree(self) -> Tree:
        return vars(self) | {"candidates": vars(self.candidates), "tally": vars(self.tally)}

    @classmethod
    def from_tree(cls, tree: Tree) -> Self:
        return cls(Candidates(**tree["candidates"]), Tally(**tree["tally"]), tree["converged"])


def _strides(shape: Sequence[int]) -> np.ndarray:
    return np.array([1 << int(np.ceil(np.log2(max(1, n / _COARSE)))) for n in shape], dtype=int)


def _coarse(shape: Sequence[int]) -> np.ndarray:
    points = lattice(shape)
    on_axis = (points % _strides(shape) == 0) | (points == np.array(shape, dtype=int) - 1)
    return points[on_axis.all(axis=1)]


def _finer(shape: Sequence[int]) -> list[np.ndarray]:
    """The strides of the passes after the coarse one, halving down to 1."""
    strides = _strides(shape)
    return [
        np.maximum(1, strides >> i) for i in range(1, int(max(strides, default=1)).bit_length())
    ]


def _around(point: np.ndarray, strides: np.ndarray, shape: Sequence[int]) -> np.ndarray:
    near = point + np.array(list(product((-1, 0, 1), repeat=len(shape))), dtype=int) * strides
    return near[((near >= 0) & (near < shape)).all(axis=1)]


def _unseen(points: np.ndarray, seen: np.ndarray) -> np.ndarray:
    fresh = set(map(tuple, points.tolist())) - set(map(tuple, seen.tolist()))
    return np.array(sorted(fresh), dtype=int).reshape(len(fresh), points.shape[1])


def search_plain(
    learner: Learner, X: Any, y: np.ndarray, fold: np.ndarray, refine_by: str | None = None
) -> tuple[Candidates, Validated]:
    """Validate the grid without extra weights: all of it, or coarse to fine by a metric."""
    shape, no_boosts = learner.grid.shape, np.zeros((0, len(y)), dtype=bool)
    points = _coarse(shape) if refine_by else lattice(shape)
    found = learner.validate(X, y, fold, no_boosts, Candidates.plain(points))
    for strides in _finer(shape) if refine_by else ():
        scores = Ledger.of_labels(y, fold >= 0).count_packed(found.accepted).scores(str(refine_by))
        # A selection rule may pick any candidate that scores well enough, so all are followed.
        close = np.count_nonzero(1 - scores <= (1 + _TOLERANCES[-1]) * (1 - scores.max()))
        leaders = points[np.argsort(-scores, kind="stable")[: max(_LEADERS, int(close))]]
        fresh = _unseen(np.concatenate([_around(p, strides, shape) for p in leaders]), points)
        if len(fresh):
            more = learner.validate(X, y, fold, no_boosts, Candidates.plain(fresh))
            points = np.concatenate([points, fresh])
            accepted = np.concatenate([found.accepted, more.accepted])
            found = Validated(
                accepted, np.append(found.converged, more.converged), more.approximate
            )
    return Candidates.plain(points), found


def _anchors(tried: Tried, metric: str, notion: str) -> list[int]:
    """The candidates that some selection rule would pick."""
    errors, gaps = 1 - tried.tally.scores(metric), tried.tally.gaps(notion)
    picks = [np.lexsort((errors, gaps, errors > (1 + t) * errors.min()))[0] for t in _TOLERANCES]
    return list(dict.fromkeys(map(int, picks)))


Aim = tuple[str, str]  # a method of BOOSTS, and a notion


@dataclass(frozen=True)
class WeightSearch:
    """Validates the candidates of several aims in one call, so that they share their kernels."""

    learner: Learner
    rows: Rows
    aims: list[Aim]
    extras: list[float]

    def _validate(self, wanted: list[Candidates]) -> list[Tried]:
        boosts = [self.rows.boosts(*aim) for aim in self.aims]
        starts = np.cumsum([0, *map(len, boosts)])
        together = Candidates.joined(
            [
                Candidates(c.point, c.boost + at, c.extra)
                for c, at in zip(wanted, starts, strict=False)
            ]
        )
        rows = self.rows
        found = self.learner.validate(rows.X, rows.y, rows.fold, np.vstack(boosts), together)
        tally = rows.ledger.count_packed(found.accepted)
        owner = np.repeat(np.arange(len(wanted)), [len(each) for each in wanted])
        return [
            Tried(each, tally[owner == i], found.converged[owner == i])
            for i, each in enumerate(wanted)
        ]

    def _useful(self, aim: Aim) -> list[int]:
        return np.flatnonzero(self.rows.boosts(*aim).any(axis=1)).tolist()

    def exhaustive(self, points: np.ndarray) -> list[Tried]:
        return self._validate(
            [Candidates.product(points, self._useful(aim), self.extras) for aim in self.aims]
        )

    def refine(self, plain: Tried, metric: str) -> list[Tried]:
        """Start at the promising plain candidates, then search near promising weighted ones."""
        coarse = [self.extras[i] for (i,) in _coarse([len(self.extras)])]
        first = []
        for aim in self.aims:
            points = plain.candidates.point[_anchors(plain, metric, aim[1])]
            first.append(Candidates.product(points, self._useful(aim), coarse))
        found = self._validate(first)
        for strides in _finer([*self.learner.grid.shape, len(self.extras)]):
            wanted = [
                self._next(tried, metric, aim[1], strides[:-1])
                for tried, aim in zip(found, self.aims, strict=True)
            ]
            if any(map(len, wanted)):
                found = [
                    Tried.joined(pair) for pair in zip(found, self._validate(wanted), strict=True)
                ]
        return found

    def _next(self, tried: Tried, metric: str, notion: str, strides: np.ndarray) -> Candidates:
        done = tried.candidates
        if not len(done):
            return done
        # A candidate as one row: its point, its place among the extra weights, and its boost.
        seen = np.column_stack([done.point, np.searchsorted(self.extras, done.extra), done.boost])
        near = []
        for *point, place, boost in seen[_anchors(tried, metric, notion)].tolist():
            places = range(max(0, place - _REACH), min(place + _REACH + 1, len(self.extras)))
            points = _around(np.array(point, dtype=int), strides, self.learner.grid.shape)
            near += [[*each, at, boost] for each in points.tolist() for at in places]
        fresh = _unseen(np.array(near), seen)
        return Candidates(fresh[:, :-2], fresh[:, -1], np.array(self.extras)[fresh[:, -2]])
