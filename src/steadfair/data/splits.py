"""Test rows and validation folds. No split looks at a test row's label."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from steadfair.core.errors import InputError
from steadfair.data.dataset import Dataset

FEWEST_ROWS = 10


@dataclass(frozen=True)
class Split:
    """Row indices. `train` is in random order, or by time or person where the split is.

    So its first rows are a sample for a smaller model: the earliest, or whole people.
    """

    train: np.ndarray
    test: np.ndarray
    spare: np.ndarray  # neither: left over when `rows` asks for fewer than there are
    seen: np.ndarray  # for each training row: an outside model was trained on it, or its person
    units: np.ndarray | None  # for each training row: its time or person, where the split has one
    by: str  # "random", "time" or "person"
    seed: int

    def first(self, count: int) -> "Split":
        """The same split with only the first `count` training rows."""
        units = None if self.units is None else self.units[:count]
        return replace(self, train=self.train[:count], seen=self.seen[:count], units=units)


def _people(data: Dataset, column: str) -> np.ndarray:
    codes = data.table[column].codes
    if (codes < 0).any():
        line = data.table.lines[np.argmin(codes)]
        raise InputError(f"Column {column!r} is empty in row {line}; the split needs its person.")
    return codes


def make_split(
    data: Dataset,
    *,
    seed: int,
    test_share: float = 0.25,
    rows: int | None = None,
    time: str | None = None,
    person: str | None = None,
    seen: Sequence[str] = (),
    may_lack: int = 0,
) -> Split:
    rng = np.random.default_rng(seed)
    order = rng.permutation(len(data))
    was_seen = np.zeros(len(data), dtype=bool)
    for column in seen:
        was_seen |= data.table[column] > 0
    units = data.table[time] if time else None
    if person:
        people = _people(data, person)
        units = rng.permutation(people.max() + 1)[people]
        was_seen = np.isin(units, units[was_seen])
    if units is not None:
        order = order[np.argsort(units[order], kind="stable")]

    free = order[~was_seen[order]]
    # When outside models saw most rows, half of the others stay for validation.
    count = round(min(test_share * len(data), max(test_share, 0.5) * len(free)))
    start = len(free) - count
    if units is not None and count:
        # One moment, or one person, stays on one side: cut at the nearest change.
        changes = 1 + np.flatnonzero(np.diff(units[free]))
        start = int(changes[np.argmin(abs(changes - start))]) if len(changes) else 0
    test = free[start:]
    if min(start, len(test)) < FEWEST_ROWS:
        cause = f" that {' and '.join(map(repr, seen))} leave unmarked" if seen else ""
        by = f" by {time or person!r}" if units is not None else ""
        raise InputError(
            f"Splitting the {len(free):,} rows{cause}{by} gives {start:,} to learn from and "
            f"{len(test):,} to test on. Each side needs at least {FEWEST_ROWS}."
        )

    rest = order[~np.isin(order, test)]
    if time and units is not None:
        if was_seen[units >= units[test[0]]].any():
            raise InputError(
                f"{' or '.join(map(repr, seen))} marks rows as late as the test rows, by {time!r}. "
                "A model that was trained on them has seen the future: split at random instead."
            )
        rest = rest[units[rest] < units[test[0]]]
    if rows and rows > len(rest) + may_lack:
        raise InputError(
            f"`rows` asks for {rows:,} training rows, but {len(rest):,} remain beside the test "
            "rows. Lower it, or leave it out to use them all."
        )
    count = min(rows or len(rest), len(rest))
    if time:
        spare, train = np.split(rest, [len(rest) - count])
    else:
        train, spare = np.split(rest, [count])
    check_both_labels(data, train, "training rows")
    by = "time" if time else "person" if person else "random"
    train_units = None if units is None else units[train]
    return Split(train, np.sort(test), spare, was_seen[train], train_units, by, seed)


def check_both_labels(data: Dataset, rows: np.ndarray, what: str) -> None:
    if np.ptp(data.y[rows]) == 0:
        label = data.labels.favourable if data.y[rows[0]] > 0 else data.labels.unfavourable
        raise InputError(
            f"Column {data.about['target']!r} holds only {label!r} in the {len(rows):,} {what}. "
            "A model needs both outcomes: use more rows."
        )


def stratified_folds(strata: np.ndarray, folds: int, seed: int) -> np.ndarray:
    """A fold for each row, with each stratum dealt out evenly."""
    order = np.random.default_rng([seed, 1]).permutation(len(strata))
    fold = np.empty(len(strata), dtype=np.int64)
    fold[order[np.argsort(strata[order], kind="stable")]] = np.arange(len(strata)) % folds
    return fold


def make_folds(data: Dataset, split: Split, folds: int, skip_first: int = 0) -> np.ndarray:
    """For each training row, the fold that holds it out, or −1 if it is never validated on.

    That goes for rows that an outside model saw, for the first `skip_first` rows, and for the
    other rows of those people. Folds by time are consecutive periods.
    """
    skipped = split.seen | (np.arange(len(split.train)) < skip_first)
    if split.by == "person" and split.units is not None:
        skipped = np.isin(split.units, split.units[skipped])
    rows = np.flatnonzero(~skipped)
    if len(rows) < max(folds, FEWEST_ROWS):
        raise InputError(
            f"Only {len(rows):,} of the {len(split.train):,} training rows can validate, too few "
            f"for {folds} folds. Rows that the old or an outside model was trained on cannot."
        )
    fold = np.full(len(split.train), -1)
    if split.units is None:
        chosen = split.train[rows]
        strata = (data.y[chosen] > 0) * len(data.group_names) + data.groups[chosen]
        fold[rows] = stratified_folds(strata, folds, split.seed)
    else:
        units = split.units[rows]
        blocks = np.searchsorted(units, units) * folds // len(rows)
        fold[rows] = np.unique(blocks, return_inverse=True)[1]
        if fold.max() == 0:
            raise InputError(f"The validation rows share one {split.by}, so they form no folds.")
    return fold
