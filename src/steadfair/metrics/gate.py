"""The one gate: the user's limits and the four guards, as named checks on counts.

A pass needs every check to pass, which needs no correction. A fail needs only one, so the limits
and attributes share the level at which they fail.
"""

import math
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np

from steadfair.core.errors import InputError, listing
from steadfair.data.sample import Sample
from steadfair.metrics import guards
from steadfair.metrics.census import Census, count
from steadfair.metrics.checks import WORST_FIRST, Check, Finding, Limits, worst
from steadfair.metrics.counts import Counts
from steadfair.metrics.intervals import ALPHA, Interval, Rates

__all__ = ["Check", "Limits", "Release", "judge", "rows_needed", "worst"]

_MOST_GROWTH = 100_000  # past this many times the rows, an estimate is of no use


@dataclass(frozen=True)
class Release:
    """What the gate judges: one new model's counts, beside the old model's if there is one."""

    everyone: Counts  # all rows, with a group or not
    attributes: Mapping[str, Counts]
    robust: Mapping[str, Counts] = field(default_factory=dict)  # of rows accepted under any attack
    notion: str = "dp"
    has_old: bool = True
    ungrouped: Mapping[str, Counts] = field(default_factory=dict)  # by attribute, if it has any

    @classmethod
    def of(
        cls,
        sample: Sample[Any],
        old: np.ndarray | None,
        new: np.ndarray,
        notion: str = "dp",
        robust: np.ndarray | None = None,
    ) -> "Release":
        names = [each.name for each in sample.attributes]
        if len(set(names)) < len(names):
            raise InputError(f"The attributes {listing(names)} need a name each of their own.")
        before = sample.y < 0 if old is None else old  # never right, so no flip rate is defined
        attributes = {name: count(sample, new, before, at) for at, name in enumerate(names)}
        attacked = {}
        if robust is not None:
            attacked = {name: count(sample, robust, None, at) for at, name in enumerate(names)}
        ungrouped = {
            name: Census.of(sample, before, None, groups.codes < 0).count(new)
            for name, groups in zip(names, sample.attributes, strict=True)
            if (groups.codes < 0).any()
        }
        everyone = count(sample, new, before, None) if ungrouped else attributes[names[0]].overall
        return cls(everyone, attributes, attacked, notion, old is not None, ungrouped)

    def changed(self, change: Callable[[Counts], Counts]) -> "Release":
        attributes, robust, ungrouped = (
            {name: change(counts) for name, counts in each.items()}
            for each in (self.attributes, self.robust, self.ungrouped)
        )
        return Release(
            change(self.everyone), attributes, robust, self.notion, self.has_old, ungrouped
        )


def _shown(bound: float, limit: float) -> str:
    """A bound with enough digits to show on which side of the limit it lies."""
    digits = next((d for d in range(4, 12) if round(bound, d) != round(limit, d)), 4)
    return f"{bound:.{digits}f}"


def _against(
    what: str,
    interval: Callable[[float], Interval],
    limit: float,
    alpha: float,
    floor: bool = False,
) -> Finding:
    """A figure that may not exceed the limit or, with `floor`, fall under it."""
    found = interval(ALPHA)
    if math.isnan(found.value):
        return "inconclusive", f"The {what} is undefined."
    low, high = _shown(found.low, limit), _shown(found.high, limit)
    if found.low >= limit if floor else found.high <= limit:
        side = f"at least {low}" if floor else f"at most {high}"
        return "pass", f"The {what} is {side}, within the limit of {limit:g}."
    if found.low <= limit <= found.high:
        return "inconclusive", (
            f"The {what}'s interval, {low} to {high}, includes the limit of {limit:g}."
        )
    side = f"at most {high}, under" if floor else f"at least {low}, over"
    beyond, strict = f"The {what} is {side} the limit of {limit:g}.", interval(alpha)
    if strict.low <= limit <= strict.high:
        return "inconclusive", f"{beyond} That is too near chance to fail on, among several limits."
    return "fail", beyond


def _on_groups(
    what: str, names: tuple[str, ...], rates: Rates, check: Callable[[list[str], Rates], Finding]
) -> Finding:
    """Groups without a rate stop a pass, but the rest can still fail."""
    rated = [name for name, size in zip(names, rates.size, strict=True) if size]
    found = check(rated, rates.known()) if rated else None
    if found and (found[0] == "fail" or len(rated) == len(names)):
        return found
    unrated = listing(name for name, size in zip(names, rates.size, strict=True) if not size)
    cause = "that the old model got right" if what == "flip" else "to count"
    return "inconclusive", f"The {what} rate of {unrated} is undefined: there is no row {cause}."


def _pair(names: list[str], rates: Rates) -> str:
    high, low = rates.clearest_pair()
    return (
        f"{names[high]!r} ({rates.value[high]:.4f}) against {names[low]!r} ({rates.value[low]:.4f})"
    )


def _gap(limit: float, alpha: float, names: list[str], flips: Rates) -> Finding:
    verdict, reason = _against("flip gap", flips.gap_interval, limit, alpha)
    if verdict == "fail":
        reason += f" The clearest difference in flip rates is {_pair(names, flips)}."
    return verdict, reason


def _ratio(limit: float, alpha: float, names: list[str], accepted: Rates) -> Finding:
    verdict, reason = _against("acceptance ratio", accepted.ratio_interval, limit, alpha, True)
    if verdict == "fail":
        high = accepted.quotients()[1]
        g, h = np.unravel_index(high.argmin(), high.shape)
        reason += (
            f" {names[g]!r} is accepted at {accepted.value[g]:.1%}, "
            f"and {names[h]!r} at {accepted.value[h]:.1%}."
        )
    return verdict, reason


def _flip_rate(limit: float, alpha: float, names: list[str], flips: Rates) -> Finding:
    high = flips.bounds()[1]
    if (high <= limit).all():
        most = _shown(high.max(), limit)
        return "pass", f"Every flip rate is at most {most}, within the limit of {limit:g}."
    # Many groups put the level so far into the tail that only the exact bound holds it.
    enough = np.inf if len(names) > 2 else None
    over = guards.holm(lambda a: flips.safe_bounds(a, enough)[0] > limit, len(names), alpha)
    if not over.any():
        unsure = listing(names[at] for at in np.flatnonzero(high > limit))
        return "inconclusive", f"For {unsure}, the flip rate may be on either side of {limit:g}."
    low = flips.bounds()[0]
    first, *rest = sorted(np.flatnonzero(over), key=lambda at: -low[at])
    also = f" Also over it: {listing(names[at] for at in rest)}." if rest else ""
    return "fail", (
        f"The flip rate of {names[first]!r} is at least {_shown(low[first], limit)}, "
        f"over the limit of {limit:g}.{also}"
    )


def _limits(release: Release, limits: Limits) -> Iterator[Check]:
    alpha = ALPHA / max(1, limits.count * len(release.attributes))
    for attribute, counts in release.attributes.items():
        flips = counts.flips(release.notion)
        for name, limit, what, rates, check in (
            ("gap", limits.max_gap, "flip", flips, _gap),
            ("flip_rate", limits.max_flip_rate, "flip", flips, _flip_rate),
            ("ratio", limits.min_ratio, "acceptance", counts.acceptance()[0], _ratio),
        ):
            if limit is not None:
                found = _on_groups(what, counts.names, rates, partial(check, limit, alpha))
                yield Check(name, *found, attribute)
        for name, limit, counted in (
            ("acceptance_gap", limits.acceptance_gap, release.attributes),
            ("robust_gap", limits.robust_gap, release.robust),
        ):
            if limit is not None:
                interval = partial(counted[attribute].acceptance_gap_interval, release.notion)
                found = _against(name.replace("_", " "), interval, limit, alpha)
                yield Check(name, *found, attribute)


def _no_worse(release: Release, cost_ratio: float | None) -> Finding:
    """Rows with no group may not hide a loss among the rest, or pass their own off as a trade."""
    found = [guards.no_worse(release.everyone, cost_ratio)]
    for name, ungrouped in release.ungrouped.items():
        parts = {"a": release.attributes[name]}
        if found[0][0] != "pass":
            parts["no"] = ungrouped
        by = f" by {name}" if len(release.attributes) > 1 else ""
        for which, counts in parts.items():
            verdict, reason = guards.no_worse(counts, cost_ratio)
            found.append((verdict, f"Among the rows with {which} group{by}: {reason}"))
    return min(found, key=lambda each: WORST_FIRST.index(each[0]))


def _guards(release: Release, limits: Limits) -> Iterator[Check]:
    yield Check("informative", *guards.informative(release.everyone, release.has_old))
    if not release.has_old:
        return
    yield Check("no_worse", *_no_worse(release, limits.cost_ratio))
    alpha = ALPHA / len(release.attributes)
    for attribute, counts in release.attributes.items():
        yield Check("left_behind", *guards.left_behind(counts, limits, alpha), attribute)
        if limits.max_ratio_drop < 1:
            found = guards.ratio_drop(counts, limits.max_ratio_drop, alpha)
            yield Check("ratio_drop", *found, attribute)


def _either(readings: list[tuple[str, Check]], both_fail: bool) -> Check:
    """One check from its readings with each label as the favourable one."""
    (label, check), (_, other) = sorted(readings, key=lambda r: WORST_FIRST.index(r[1].verdict))
    if check == other:
        return check
    reason = f"If {label!r} is favourable: {check.reason}"
    if check.verdict == other.verdict or (both_fail and check.verdict == "fail"):
        return replace(check, reason=reason)
    ask = "Name the favourable label (--favourable or favourable) to decide."
    return replace(check, verdict="inconclusive", reason=f"{reason} {ask}")


def judge(release: Release, limits: Limits, either: tuple[str, str] | None = None) -> list[Check]:
    """The limits' checks, then the guards'.

    If nobody said which label is favourable, `either` names the one that was counted as such and
    then the other, and both readings are judged.
    """
    checks = [*_limits(release, limits), *_guards(release, limits)]
    if either is None:
        return checks
    mirrored = judge(release.changed(Counts.mirrored), limits)
    both_fail = worst(checks) == worst(mirrored) == "fail"
    return [
        _either([(either[0], first), (either[1], second)], both_fail)
        for first, second in zip(checks, mirrored, strict=True)
    ]


def rows_needed(release: Release, limits: Limits, rows: int) -> int | None:
    """About how many rows in all would settle the limits, if the rates stay as seen.

    None if they are settled already, a rate is undefined, or a figure sits on its limit.
    """

    def settled(growth: float) -> bool:
        grown = release.changed(lambda counts: counts.grown(growth))
        return worst(_limits(grown, limits)) != "inconclusive"

    if settled(1) or not settled(_MOST_GROWTH):
        return None
    few, enough = 1.0, float(_MOST_GROWTH)
    while enough > 1.002 * few:
        middle = math.sqrt(few * enough)
        few, enough = (few, middle) if settled(middle) else (middle, enough)
    step = 10 ** max(0, int(math.log10(rows * enough)) - 1)  # two significant digits
    return math.ceil(rows * enough / step) * step
