"""The verdict on an update, from each group's flips and the user's limits."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from numbers import Real
from typing import Literal

import numpy as np

from steadfair.core.errors import InputError, listing
from steadfair.metrics.intervals import spread, wilson

Verdict = Literal["pass", "fail", "inconclusive"]
Finding = tuple[Verdict, str]

_MOST_GROWTH = 100_000  # past this many times the rows, an estimate is of no use


def worst(findings: Sequence[Finding]) -> Verdict | None:
    order: tuple[Verdict, ...] = ("fail", "inconclusive", "pass")
    return min((verdict for verdict, _ in findings), key=order.index, default=None)


def _shown(bound: float, limit: float) -> str:
    """A bound with enough digits to show on which side of the limit it lies."""
    digits = next((d for d in range(4, 12) if round(bound, d) != round(limit, d)), 4)
    return f"{bound:.{digits}f}"


@dataclass(frozen=True)
class Gate:
    """Limits on the gap between groups' flip rates, and on each group's own rate."""

    max_gap: float | None = None
    max_flip_rate: float | None = None

    def __post_init__(self) -> None:
        for name, limit in vars(self).items():
            usable = (
                isinstance(limit, Real) and not isinstance(limit, bool) and 0 <= float(limit) <= 1
            )
            if limit is not None and not usable:
                raise InputError(
                    f"{name} must be a share from 0 to 1, such as 0.02 for two percentage "
                    f"points; {limit!r} was given."
                )

    def has_limit(self) -> bool:
        return self.max_gap is not None or self.max_flip_rate is not None

    def findings(
        self, names: Sequence[str], flips: np.ndarray, totals: np.ndarray
    ) -> list[Finding]:
        """What each limit says. Groups without a rate stop a pass, but the rest can still fail."""
        known = totals > 0
        rated = [name for name, has_rate in zip(names, known, strict=True) if has_rate]
        found = [
            *self._on_gap(flips[known], totals[known]),
            *self._on_rates(rated, flips[known], totals[known]),
        ]
        if known.all() or not self.has_limit():
            return found
        unrated = listing(name for name in names if name not in rated)
        return [
            *(finding for finding in found if finding[0] == "fail"),
            (
                "inconclusive",
                f"The flip rate of {unrated} is undefined: none of the rows that count is one "
                "that the old model got right.",
            ),
        ]

    def _on_gap(self, flips: np.ndarray, totals: np.ndarray) -> Iterator[Finding]:
        if (limit := self.max_gap) is None or len(totals) < 2:
            return
        gap = spread(flips, totals)
        low, high = _shown(gap.low, limit), _shown(gap.high, limit)
        if gap.high <= limit:
            yield "pass", f"The gap is at most {high}, within the limit of {limit:g}."
        elif gap.low > limit:
            yield "fail", f"The gap is at least {low}, over the limit of {limit:g}."
        else:
            yield (
                "inconclusive",
                f"The gap's interval, {low} to {high}, includes the limit of {limit:g}.",
            )

    def _on_rates(
        self, names: Sequence[str], flips: np.ndarray, totals: np.ndarray
    ) -> Iterator[Finding]:
        if (limit := self.max_flip_rate) is None or not names:
            return
        low, high = wilson(flips, totals)
        if (high <= limit).all():
            most = _shown(high.max(), limit)
            yield "pass", f"Every flip rate is at most {most}, within the limit of {limit:g}."
        elif (low > limit).any():
            for at in np.flatnonzero(low > limit).tolist():
                yield (
                    "fail",
                    f"The flip rate of {names[at]!r} is at least {_shown(low[at], limit)}, "
                    f"over the limit of {limit:g}.",
                )
        else:
            unsure = listing(names[at] for at in np.flatnonzero(high > limit).tolist())
            yield (
                "inconclusive",
                f"For {unsure}, the flip rate's interval includes the limit of {limit:g}.",
            )

    def rows_needed(
        self, names: Sequence[str], flips: np.ndarray, totals: np.ndarray, rows: int
    ) -> int | None:
        """About how many rows in all would settle an inconclusive gate, if the rates stay as seen.

        None if a rate is undefined, or the figures sit on the limit itself.
        """

        def settled(growth: float) -> bool:
            return worst(self.findings(names, flips * growth, totals * growth)) != "inconclusive"

        if not (totals > 0).all() or not settled(_MOST_GROWTH):
            return None
        few, enough = 1.0, float(_MOST_GROWTH)
        while enough > 1.002 * few:
            middle = math.sqrt(few * enough)
            few, enough = (few, middle) if settled(middle) else (middle, enough)
        step = 10 ** max(0, int(math.log10(rows * enough)) - 1)  # two significant digits
        return math.ceil(rows * enough / step) * step
