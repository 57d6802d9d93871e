"""Out-of-fold counts, pooled over folds, and the scores and gaps that follow from them."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from steadfair.metrics.intervals import Spread, rates, spread


def _score(right: np.ndarray, totals: np.ndarray, metric: str) -> np.ndarray:
    by_label, of_label = right.sum(axis=(-3, -1)), totals.sum(axis=(0, 2))
    if metric == "accuracy":
        return by_label.sum(axis=-1) / of_label.sum()
    return np.nanmean(rates(by_label, of_label), axis=-1)


@dataclass(frozen=True)
class Tally:
    """Cells are indexed by group, label (1 = favourable), and whether the old model was right."""

    right: np.ndarray  # (candidates, groups, 2, 2): rows that the candidate got right
    totals: np.ndarray  # (groups, 2, 2)

    def __getitem__(self, rows: np.ndarray | list[int]) -> "Tally":
        return Tally(self.right[rows], self.totals)

    def scores(self, metric: str) -> np.ndarray:
        return _score(self.right, self.totals, metric)

    def old_score(self, metric: str) -> float:
        return float(_score(self.totals * [0, 1], self.totals, metric))

    def flips(self, notion: str) -> tuple[np.ndarray, np.ndarray]:
        """Each candidate's negative flips in each group, and the groups' old-correct rows."""
        labels = slice(1, 2) if notion == "eo" else slice(0, 2)
        old_correct = self.totals[:, labels, 1].sum(axis=-1)
        return old_correct - self.right[:, :, labels, 1].sum(axis=-1), old_correct

    def gaps(self, notion: str) -> np.ndarray:
        """For choosing among candidates: over the groups that have a rate."""
        flips, old_correct = self.flips(notion)
        known = rates(flips, old_correct)[:, old_correct > 0]
        return np.ptp(known, axis=1) if known.size else np.zeros(len(flips))

    def spread(self, notion: str) -> Spread:
        """The first candidate's gap with its interval, over the groups that have rows here."""
        flips, old_correct = self.flips(notion)
        present = self.totals.any(axis=(1, 2))
        return spread(flips[0, present], old_correct[present])

    def gain(self, metric: str) -> float:
        """The first candidate's score less the old model's."""
        return float(self.scores(metric)[0]) - self.old_score(metric)

    def gain_error(self, metric: str) -> float:
        """The standard error of the first candidate's gain, from the rows that it changes."""
        right, rows = self.right[0].sum(axis=0), self.totals.sum(axis=0)
        changed = right[:, 0] + rows[:, 1] - right[:, 1]  # for each label
        size = np.full(2, rows.sum()) if metric == "accuracy" else 2 * rows.sum(axis=1)
        return float(np.sqrt(np.nansum(rates(changed, size**2))))

    def figures(self, metric: str, notion: str) -> dict[str, float]:
        """The first candidate's score, its gain over the old model, and its gap."""
        score, gap = float(self.scores(metric)[0]), self.spread(notion)
        gain = self.gain(metric)
        return {"score": score, "gain": gain, "gap": gap.value, "low": gap.low, "high": gap.high}


@dataclass(frozen=True)
class Ledger:
    """Each row's cell, or −1 for a row that is not counted."""

    cells: np.ndarray
    totals: np.ndarray

    @classmethod
    def of(cls, y: np.ndarray, groups: np.ndarray, old: np.ndarray, counted: np.ndarray) -> Self:
        """`old` is true where the old model accepts."""
        cells = 4 * groups.astype(np.int64) + 2 * (y > 0) + (old == (y > 0))
        cells = np.where(counted & (groups >= 0), cells, -1)
        totals = np.bincount(cells[cells >= 0], minlength=4 * (groups.max() + 1))
        return cls(cells, totals.reshape(-1, 2, 2))

    @classmethod
    def of_labels(cls, y: np.ndarray, counted: np.ndarray) -> Self:
        """For scores alone, where there is no old model yet."""
        return cls.of(y, np.zeros(len(y), dtype=int), y > 0, counted)

    def _tally(self, accepted: np.ndarray) -> Tally:
        right = accepted.reshape(-1, *self.totals.shape).astype(np.int32)
        right[:, :, 0] = self.totals[:, 0] - right[:, :, 0]
        return Tally(right, self.totals)

    def count(self, accepted: np.ndarray) -> Tally:
        """One candidate's decisions."""
        cells = self.cells[accepted]
        return self._tally(np.bincount(cells[cells >= 0], minlength=self.totals.size))

    def count_packed(self, accepted: np.ndarray) -> Tally:
        """Many candidates' decisions, packed by np.packbits."""
        counts = np.zeros((len(accepted), self.totals.size), dtype=np.int32)
        for cell in np.flatnonzero(self.totals):
            inside = accepted & np.packbits(self.cells == cell)
            counts[:, cell] = np.bitwise_count(inside).sum(axis=1)
        return self._tally(counts)
