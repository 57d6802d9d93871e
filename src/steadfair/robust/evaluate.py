"""A model's accuracy and fairness across radii, attacked and certified side by side."""

from collections.abc import Sequence
from dataclasses import astuple, dataclass

import numpy as np

from steadfair.core.scorers import Scorer
from steadfair.metrics.acceptance import (
    acceptance_counts,
    acceptance_gap_interval,
    cells,
)
from steadfair.metrics.intervals import Spread, rates, wilson
from steadfair.metrics.paired import paired_mean, paired_spread
from steadfair.robust.decisions import Decisions, decide, is_constant
from steadfair.robust.problem import Problem

_STRATUM_NAMES = {"dp": ("all",), "eo": ("favourable",), "eodds": ("favourable", "unfavourable")}


@dataclass(frozen=True)
class Figures:
    """One radius. An attack can miss, so each of its figures has a certified limit.

    Gaps are NaN when a group has no rows to compare.
    """

    rho: float
    accuracy: float
    positive_rate: float
    constant: bool
    robust_accuracy: float
    robust_accuracy_low: float
    robust_accuracy_high: float
    certified_accuracy: float
    gap: float
    low: float
    high: float
    certified_gap: float
    worst_gap: float
    certified_worst_gap: float


@dataclass(frozen=True)
class Acceptance:
    """One group at one radius, among its rows with the label `among`."""

    rho: float
    among: str
    group: str
    rows: int
    accepted: float
    robustly_accepted: float
    low: float
    high: float
    certified_accepted: float


def decide_across(scorer: Scorer, rows: Problem, rhos: Sequence[float]) -> dict[float, Decisions]:
    """Decisions at each radius, in rising order.

    Balls are nested, so an attack that works carries outwards and a certificate carries inwards.
    """
    radii = sorted(set(rhos))
    found = [decide(scorer, rows.X, rho, rows.movable) for rho in radii]
    flipped = np.logical_or.accumulate([each.flipped for each in found])
    certified = np.logical_or.accumulate([each.certified for each in found[::-1]])[::-1]
    return {
        rho: Decisions(found[at].accepted, flipped[at], certified[at])
        for at, rho in enumerate(radii)
    }


def figures(rows: Problem, rho: float, decisions: Decisions) -> Figures:
    accepted, flipped, certified = decisions.accepted, decisions.flipped, decisions.certified
    right = accepted == (rows.y > 0)
    low, high = wilson(decisions.robustly_right(rows.y).sum(), len(right))
    always = decisions.robustly_accepted
    interval = acceptance_gap_interval(always, *_cells(rows))
    return Figures(
        rho=rho,
        accuracy=float(right.mean()),
        positive_rate=float(accepted.mean()),
        constant=is_constant(accepted, rows.y),
        robust_accuracy=decisions.robust_accuracy(rows.y),
        robust_accuracy_low=float(low),
        robust_accuracy_high=float(high),
        certified_accuracy=float(np.mean(right & certified)),
        gap=interval.value,
        low=interval.low,
        high=interval.high,
        certified_gap=_widest(rows, always, accepted & certified),
        worst_gap=_widest(rows, accepted | flipped, always),
        certified_worst_gap=_widest(rows, accepted | ~certified, accepted & certified),
    )


def acceptances(
    rows: Problem, names: Sequence[str], rho: float, decisions: Decisions
) -> list[Acceptance]:
    hits, totals = acceptance_counts(decisions.robustly_accepted, *_cells(rows))
    columns = (
        _rates(rows, decisions.accepted),
        rates(hits, totals),
        *wilson(hits, totals),
        _rates(rows, decisions.accepted & decisions.certified),
    )
    return [
        Acceptance(rho, among, name, int(totals[s, g]), *(float(each[s, g]) for each in columns))
        for s, among in enumerate(_STRATUM_NAMES[rows.notion])
        for g, name in enumerate(names)
    ]


def compare(rows: Problem, ours: Decisions, baseline: Decisions) -> tuple[Spread, Spread]:
    """Our robust accuracy and our gap, each minus the baseline's on the same rows."""
    stratum, group = np.divmod(cells(*_cells(rows)), rows.n_groups)
    accepted = ours.robustly_accepted, baseline.robustly_accepted
    gaps = [
        astuple(
            paired_spread(accepted[0][chosen], accepted[1][chosen], group[chosen], rows.n_groups)
        )
        for chosen in (stratum == each for each in range(len(rows.shares)))
    ]
    accuracy = paired_mean(ours.robustly_right(rows.y), baseline.robustly_right(rows.y))
    return accuracy, Spread(*np.mean(gaps, axis=0).tolist())


def _cells(rows: Problem) -> tuple[np.ndarray, np.ndarray, int, str]:
    return rows.y, rows.groups, rows.n_groups, rows.notion


def _rates(rows: Problem, flags: np.ndarray) -> np.ndarray:
    return rates(*acceptance_counts(flags, *_cells(rows)))


def _widest(rows: Problem, most: np.ndarray, fewest: np.ndarray) -> float:
    """The widest gap when one group has the rows `most` accepted, and another the rows `fewest`."""
    widths = []
    for top, bottom in zip(_rates(rows, most), _rates(rows, fewest), strict=True):
        pairs = (top[:, None] - bottom)[~np.eye(len(top), dtype=bool)]
        widths.append(pairs.max())
    return float(np.mean(widths))
