"""How often the gap's 95% interval covers the true gap, in a seeded simulation."""

from collections.abc import Iterator
from itertools import product

import numpy as np

from steadfair.metrics.intervals import spread

DRAWS = 2000
RATES = (0.002, 0.02, 0.1, 0.3)


def sizes(groups: int) -> Iterator[list[int]]:
    """Old-correct rows in each group: equal, one large among small, and evenly spread."""
    yield from ([rows] * groups for rows in (30, 300, 3000))
    yield [30] * (groups - 1) + [3000]
    if groups > 2:
        yield np.geomspace(30, 3000, groups).round().astype(int).tolist()


def coverage(totals: list[int], chances: np.ndarray, rng: np.random.Generator) -> float:
    draws = rng.binomial(totals, chances, size=(DRAWS, len(totals)))
    distinct, times = np.unique(draws, axis=0, return_counts=True)
    found = [spread(flips, totals) for flips in distinct]
    return np.average([each.low <= np.ptp(chances) <= each.high for each in found], weights=times)


def settings(groups: int, gap: float) -> Iterator[tuple[list[int], np.ndarray]]:
    """With a gap, one group has the higher rate: the smallest, or the largest."""
    for totals, rate in product(sizes(groups), RATES):
        for harmed in (0, groups - 1) if gap and totals[0] != totals[-1] else (0,):
            yield totals, rate + gap * (np.arange(groups) == harmed)


if __name__ == "__main__":
    rng = np.random.default_rng(0)
    print("| Groups | Settings | Lowest coverage, true gap 0 | Lowest coverage, true gap 0.05 |")
    print("|---:|---:|---:|---:|")
    for groups in range(2, 9):
        none, some = ([coverage(*each, rng) for each in settings(groups, gap)] for gap in (0, 0.05))
        print(f"| {groups} | {len(none) + len(some)} | {min(none):.1%} | {min(some):.1%} |")
