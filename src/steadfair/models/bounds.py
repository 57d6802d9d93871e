"""Bounds on the differences between groups, and the multipliers that enforce them.

Each group's rate is taken to fall in proportion to its multiplier, with a slope that is learnt
from one fit to the next. A step solves that model exactly, so a few fits serve many groups.
"""

from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal, NamedTuple

import numpy as np

from steadfair.metrics import events
from steadfair.metrics.chance import gap_risk, ratio_risk
from steadfair.metrics.counts import Counts
from steadfair.metrics.intervals import Rates

Kind = Literal["flip_gap", "acceptance_gap", "min_ratio", "robust_gap"]

_MOST_PUSH = 30.0
_MOST_LOG_WEIGHT = 4.0
_MOST_MARGIN = 0.75  # of a limit; on too few test rows, no aim would make a pass likely
_CHURN = 0.04  # the share of decisions that a refit changes for no reason


@dataclass(frozen=True)
class Bound:
    """A limit on a figure, in every attribute. Only `min_ratio` is a lower limit."""

    kind: Kind
    limit: float
    notion: str = "dp"
    # It stands for a guard in this attribute alone. Guards fail only on evidence: it has no margin.
    guarded: int | None = None
    tested: float = 1.0  # the share of a test's rows that will count in it

    @property
    def flips(self) -> bool:
        return self.kind == "flip_gap"

    @property
    def allowed(self) -> float:
        return self.spread(self.limit)

    def spread(self, figure: float) -> float:
        """The figure on a scale where 0 is even, and back again."""
        return 1 - figure if self.kind == "min_ratio" else figure

    def rates(self, counts: Counts) -> list[Rates]:
        if self.flips:
            return [counts.flips(self.notion)]
        return counts.acceptance(self.notion)

    def figure(self, counts: Counts) -> float:
        each = [r.ratio() if self.kind == "min_ratio" else r.gap() for r in self.rates(counts)]
        return float(np.mean(each))

    def aim(self, margin: float) -> float:
        """The spread to reach."""
        return self.allowed - min(margin, _MOST_MARGIN * self.allowed)

    def margin(self, counts: Counts, growth: float | None, risk: float) -> float:
        """How far inside the limit to be, for a test's interval to stay inside but for `risk`."""
        if not growth or self.guarded is not None:
            return 0.0
        growth *= self.tested
        ratio, margins = self.kind == "min_ratio", np.geomspace(1e-4, 1, 1000)

        def needed(rates: Rates) -> float:
            def safe(margin: float) -> bool:
                if ratio:
                    return bool(ratio_risk(rates, float(rates.ratio()) - margin, growth) <= risk)
                return bool(gap_risk(rates, float(rates.gap()) + margin, growth) <= risk)

            return float(margins[bisect_left(margins[:-1], True, key=safe)])

        return float(np.mean([needed(rates) for rates in self.rates(counts)]))


class Standing(NamedTuple):
    """Where a bound stands in one attribute. `spread` and `aim` are 0 when the groups are even."""

    bound: Bound
    attribute: int
    counts: Counts
    spread: float
    margin: float
    aim: float

    @property
    def excess(self) -> float:
        """Over the aim, as a share of the limit. A figure that is undefined does not meet it."""
        over = (self.spread - self.aim) / max(self.bound.allowed, 1e-3)
        return float(np.nan_to_num(over, nan=1e-9))

    @property
    def slack(self) -> float:
        """Within this much below the aim, a search has nothing left to gain."""
        return max(0.1 * self.aim, 0.002)

    @property
    def target(self) -> float:
        return max(self.aim - self.slack / 2, 0.0)

    @property
    def rates(self) -> np.ndarray:
        return np.nan_to_num([each.value for each in self.bound.rates(self.counts)])


def cost(push: np.ndarray) -> np.ndarray:
    """The cost of accepting a row, as a share of what a right decision earns.

    As the cost nears 1, a group that the inputs reveal is refused whole. A step in tanh's argument
    moves its log-odds evenly instead. The second term lets a well-hidden group have costs beyond 1.
    """
    return np.tanh(push) + np.sign(push) * np.maximum(np.abs(push) - 3, 0) / 3


class Step(NamedTuple):
    """Where the last step started, and what it assumed."""

    values: np.ndarray
    rates: np.ndarray
    slopes: np.ndarray
    reach: np.ndarray


@dataclass(frozen=True)
class Multipliers:
    """Those that the bounds of one notion share in one attribute, by stratum and group.

    For flips a value is the log of the weight on old-correct rows, and is at least 0. For
    acceptance it is a push towards refusal, whose costs sum to 0 over a stratum's rows.
    """

    attribute: int
    flips: bool
    notion: str
    values: np.ndarray
    last: Step | None = None
    misses: int = 0  # how many fits in a row have missed a bound

    @classmethod
    def zero(cls, attribute: int, flips: bool, notion: str, groups: int) -> "Multipliers":
        strata = 1 if flips else len(events.strata(notion))
        return cls(attribute, flips, notion, np.zeros((strata, groups)))

    @property
    def strata(self) -> tuple[np.ndarray, ...]:
        return events.strata(self.notion)[: len(self.values)]

    def by_row(self, codes: np.ndarray) -> np.ndarray:
        """For each stratum, each row's value. A row with no group has 0."""
        return np.pad(self.values, [(0, 0), (0, 1)])[:, codes]

    def serves(self, standing: Standing) -> bool:
        own = self.attribute, self.flips, self.notion
        return own == (standing.attribute, standing.bound.flips, standing.bound.notion)

    def settled(self, standings: Sequence[Standing]) -> bool:
        if any(each.spread > each.aim for each in standings):
            return False
        return not self.values.any() or any(s.spread >= s.aim - s.slack for s in standings)

    def stepped(self, standings: Sequence[Standing], shared: int) -> "Multipliers":
        """The next values. `shared` sets of multipliers push on the same rows."""
        first = standings[0]
        sizes = np.array([each.size for each in first.bound.rates(first.counts)])
        mass = np.array([first.counts.weight(among) for among in self.strata]) * (sizes > 0)
        if ((mass > 0).sum(axis=1) < 2).any():
            return self
        # Churn widens a gap between many groups, so repeated misses aim further inside.
        misses = (self.misses + 1) * any(each.spread > each.aim for each in standings)
        share = np.interp(misses, [4, 10], [1.0, 0.65])
        standings = [s._replace(aim=s.aim * share) for s in standings]
        if self.flips:
            rates = (first.rates - first.rates[mass > 0].min()) * (mass > 0)
            slopes = self._slopes(rates, sizes, 0.5 * first.rates + 0.005)
            wanted = self.values + (rates - min(each.target for each in standings)) / slopes
            values = np.clip(wanted, 0, _MOST_LOG_WEIGHT)
        else:
            mean = np.average(first.rates, axis=1, weights=mass, keepdims=True)
            rates = (first.rates - mean) * (mass > 0)
            slopes = self._slopes(rates, sizes, shared * (mean * (1 - mean) + 0.05))
            near = np.abs(self.values) + 1e-6
            give = mass * cost(near) / near / slopes
            falls = [_level(each.rates + slopes * self.values, give, each) for each in standings]
            change = max(falls, key=lambda fall: np.sum(give * np.abs(fall))) / slopes - self.values
            values = np.clip(self.values + change, -_MOST_PUSH, _MOST_PUSH)
        reach = self._reach(values - self.values)
        values = np.clip(values, self.values - reach, self.values + reach)
        return replace(
            self, values=values, last=Step(self.values, rates, slopes, reach), misses=misses
        )

    def _reach(self, change: np.ndarray) -> np.ndarray:
        """A value that turns back goes about half way, as in bisection: a rate can jump."""
        if self.last is None:
            return np.full(change.shape, 0.8)
        moved = self.values - self.last.values
        onwards = np.minimum(1.5 * self.last.reach, 0.8 + 0.2 * np.abs(self.values))
        return np.where(moved * change < 0, np.maximum(0.6 * np.abs(moved), 0.05), onwards)

    def _slopes(self, rates: np.ndarray, sizes: np.ndarray, guess: np.ndarray) -> np.ndarray:
        """The secant's, trusted as far as the last step's effect stands out from the churn."""
        if self.last is None:
            return np.broadcast_to(guess, rates.shape)
        moved, fell = self.values - self.last.values, self.last.rates - rates
        # Other groups' steps move a rate too, which says nothing of its own slope.
        others = 0.25 * np.average((self.last.slopes * moved) ** 2, weights=sizes)
        doubt = (_CHURN / np.maximum(sizes, 1) + others) / self.last.slopes**2
        found = (self.last.slopes * doubt + fell * moved) / (doubt + moved**2)
        return np.clip(found, self.last.slopes / 2, self.last.slopes * 4)


def _level(free: np.ndarray, give: np.ndarray, standing: Standing) -> np.ndarray:
    """How far each rate must fall, when the highest are pressed down and the lowest up alike.

    A force f lowers the top to the t at which Σ give·(free − t)⁺ = f. Every stratum gets the same
    force, or less if that already closes its gap, until their mean spread is on target.
    """

    def top(values: np.ndarray, weights: np.ndarray, force: np.ndarray) -> np.ndarray:
        levels = np.sort(values[weights > 0])[::-1]
        return np.interp(force, np.maximum(values - levels[:, None], 0) @ weights, levels)

    centre = np.average(free, axis=1, weights=give)[:, None]
    closing = np.sum(give * np.maximum(free - centre, 0), axis=1, keepdims=True)
    forces = np.minimum(np.linspace(0, closing.max(), 2001), closing)
    high = np.array([top(*each) for each in zip(free, give, forces, strict=True)])
    low = -np.array([top(*each) for each in zip(-free, give, forces, strict=True)])
    scale = np.maximum(high, 1e-9) if standing.bound.kind == "min_ratio" else 1.0
    enough = np.argmax(np.mean((high - low) / scale, axis=0) <= standing.target + 1e-9)
    return (free - np.clip(free, low[:, [enough]], high[:, [enough]])) * (give > 0)
