"""Fair training by costs on rows, for any learner that takes weights (Agarwal et al., 2018).

A bound on a gap is linear in the decisions, so its multipliers add a cost to accepting each row.
The learner gets the sign of a row's net gain from acceptance as its label, and the size as its
weight. Flexible learners fit their own rows closely, so out-of-fold counts steer the multipliers.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Generic

import numpy as np

from steadfair.data.sample import take_rows
from steadfair.data.validation import out_of_fold
from steadfair.metrics.chance import RISK
from steadfair.metrics.counts import Counts
from steadfair.models.bounds import Bound, Multipliers, Standing
from steadfair.models.gains import Stakes
from steadfair.models.learners import Learner, M


@dataclass(frozen=True)
class Trial:
    """One setting of the multipliers, judged out of fold."""

    score: float  # with corners, each row is at its worst one
    figures: tuple[float, ...]  # for each bound, in its worst attribute
    aims: tuple[float, ...]  # the limits, or with `growth` the figures that should pass them
    excess: float  # the largest overshoot, as a share of its limit; at most 0 when all hold
    constant: bool

    @property
    def met(self) -> bool:
        return self.excess <= 0


@dataclass(frozen=True)
class Fair(Generic[M]):
    model: M
    chosen: Trial  # the best score that meets every bound, or else the nearest miss
    trials: tuple[Trial, ...]  # the first has no costs
    multipliers: tuple[Multipliers, ...]
    counts: Counts  # out of fold, in one group, beside the old model
    accepted: np.ndarray  # out of fold, and False in fold −1
    robustly_accepted: np.ndarray


def fit_at(learner: Learner[M], stakes: Stakes, multipliers: Sequence[Multipliers] = ()) -> M:
    """One fit, with no search."""
    return learner.fit(*stakes.training(stakes.gains(multipliers), np.arange(len(stakes.sample))))


def fit_fair(
    learner: Learner[M],
    stakes: Stakes,
    fold: np.ndarray,
    bounds: Sequence[Bound],
    *,
    robustly_accepts: Callable[[M, np.ndarray], np.ndarray] | None = None,
    growth: float | None = None,
) -> Fair[M]:
    """Train on all rows, with the multipliers that did best in cross-validation.

    Rows of fold −1 train but are never counted. `robustly_accepts(model, rows)` replaces the
    decision at the lowest corner in a robust gap. With `growth`, the test rows to come for each
    counted row, the aim is a 90% chance that all their intervals will be within the bounds.
    """
    if stakes.old is None and any(bound.kind == "flip_gap" for bound in bounds):
        raise ValueError("A flip gap needs the old model's decisions.")
    attributes, (rows, parts) = stakes.sample.attributes, stakes.parts
    everyone = stakes.census(None, fold >= 0)
    censuses = [stakes.census(at, fold >= 0) for at in range(len(attributes))]
    sharing: dict[tuple[bool, str], list[Bound]] = {}
    for bound in bounds:
        sharing.setdefault((bound.kind == "flip_gap", bound.notion), []).append(bound)
    multipliers = tuple(
        Multipliers.zero(at, *key, len(groups.names))
        for key in sharing
        for at, groups in enumerate(attributes)
    )
    risk = RISK / max(len(multipliers), 1)

    def standing(bound: Bound, attribute: int, plain: np.ndarray, robust: np.ndarray) -> Standing:
        counts = censuses[attribute].count((robust if bound.kind == "robust_gap" else plain)[rows])
        return Standing(
            bound, counts, bound.spread(bound.figure(counts)), bound.aim(counts, growth, risk)
        )

    trials: list[Trial] = []
    for _ in range(_rounds(multipliers)):
        plain, robust, low, high = _validate(learner, stakes, fold, multipliers, robustly_accepts)
        steered = [
            (m, [standing(b, m.attribute, plain, robust) for b in sharing[m.flips, m.notion]])
            for m in multipliers
        ]
        counts = everyone.count(plain[rows])
        worst = everyone.count(np.where(parts.y > 0, low[rows], high[rows])).score(stakes.metric)
        standings = [each for _, several in steered for each in several]
        trials.append(_trial(bounds, standings, float(worst), bool(counts.constant())))
        chosen = min(trials, key=lambda each: (max(each.excess, 0), each.constant, -each.score))
        if chosen is trials[-1]:
            best = (multipliers, counts, plain, robust)
        if all(each.settled(several) for each, several in steered):
            break
        shared = sum(not each.flips and not each.settled(several) for each, several in steered)
        multipliers = tuple(each.stepped(several, max(shared, 1)) for each, several in steered)
    return Fair(fit_at(learner, stakes, best[0]), chosen, tuple(trials), *best)


def _rounds(multipliers: Sequence[Multipliers]) -> int:
    free = sum(each.values.size - len(each.values) for each in multipliers)
    return min(12 + 3 * free, 30)


def _validate(
    learner: Learner[M],
    stakes: Stakes,
    fold: np.ndarray,
    multipliers: Sequence[Multipliers],
    robustly_accepts: Callable[[M, np.ndarray], np.ndarray] | None,
) -> np.ndarray:
    """Out of fold: who is accepted, robustly accepted, and accepted at each corner."""
    gains = stakes.gains(multipliers)

    def predict(train: np.ndarray, held: np.ndarray) -> np.ndarray:
        model = learner.fit(*stakes.training(gains, train))
        low = high = plain = learner.accepts(model, take_rows(stakes.sample.X, held))
        if stakes.corners:
            low, high = (learner.accepts(model, X[held]) for X in stakes.corners)
        robust = robustly_accepts(model, held) if robustly_accepts else low
        return np.array([plain, robust, low, high])

    return out_of_fold(fold, predict)


def _trial(
    bounds: Sequence[Bound], standings: Sequence[Standing], score: float, constant: bool
) -> Trial:
    def excess(each: Standing) -> float:
        """A figure that is undefined does not meet its bound."""
        over = (each.spread - each.aim) / max(each.bound.allowed, 1e-3)
        return float(np.nan_to_num(over, nan=1e-9))

    of = [[each for each in standings if each.bound == bound] for bound in bounds]
    figures = [own[0].bound.spread(float(np.max([each.spread for each in own]))) for own in of]
    aims = [own[0].bound.spread(min(each.aim for each in own)) for own in of]
    most = max(map(excess, standings), default=0.0)
    return Trial(score, tuple(figures), tuple(aims), most, constant)
