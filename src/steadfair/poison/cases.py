"""From a split to what the methods are given: training rows, clean rows and flipped labels."""

from dataclasses import dataclass
from math import floor

import numpy as np

from steadfair.core.errors import InputError, suggestion
from steadfair.core.store import Tree
from steadfair.data.dataset import Categories, Dataset
from steadfair.data.encoder import Encoder
from steadfair.data.splits import FEWEST_ROWS, Split, check_both_labels
from steadfair.data.text import find
from steadfair.poison import attacks
from steadfair.poison.problem import Rows


@dataclass(frozen=True)
class Division:
    """Positions in the data set. No row is in both, and none is a test row."""

    share: float
    train: np.ndarray
    clean: np.ndarray


def simulated(split: Split, share: float) -> Division:
    """Clean rows are spare ones. Where there are too few, the training rows give up their last.

    Either way a smaller clean set lies within a larger one.
    """
    # In a split by time the spare rows are the earliest, so the training rows give up their first.
    order = -1 if split.by == "time" else 1
    pool = np.r_[split.train[::order], split.spare[::order]]
    size = len(split.train)
    if size + round(share * size) > len(pool):
        size = floor(len(pool) / (1 + share))
    count = round(share * size)
    if count < FEWEST_ROWS:
        raise InputError(
            f"`clean_shares` holds {share:g}, which is {count} clean rows beside {size:,} training "
            f"rows. At least {FEWEST_ROWS} are needed: raise the share."
        )
    return Division(share, pool[:size], pool[-count:])


def marked(data: Dataset, split: Split, column: str) -> Division:
    trusted = data.table[column] > 0
    pool = np.r_[split.train, split.spare]
    train, clean = split.train[~trusted[split.train]], pool[trusted[pool]]
    if min(len(train), len(clean)) < FEWEST_ROWS:
        raise InputError(
            f"Beside the test rows, column {column!r} marks {len(clean):,} rows as trusted and "
            f"leaves {len(train):,} to train on. Each needs at least {FEWEST_ROWS}."
        )
    check_both_labels(data, clean, f"rows that {column!r} marks as trusted, test rows aside")
    # The whole table's share names the case, since it is the same for every seed.
    return Division(float(f"{trusted.sum() / (~trusted).sum():.3g}"), train, clean)


def encoded(data: Dataset, encoder: Encoder, rows: np.ndarray) -> Rows:
    return Rows(encoder.transform(data.table.take(rows)), data.y[rows], data.groups[rows])


def _targets(attack: Tree, data: Dataset, rows: np.ndarray) -> np.ndarray:
    """Which of `rows` the attack may flip."""
    among = np.ones(len(rows), dtype=bool)
    if "group" in attack:
        code = find(attack["group"], data.group_names)
        if code is None:
            raise InputError(
                f"The attack {attack['name']} names the group {attack['group']!r}, which this "
                f"data set does not have. {suggestion(attack['group'], data.group_names)}"
            )
        among &= data.groups[rows] == code
    if "label" in attack:
        among &= (data.y[rows] > 0) == (attack["label"] == "favourable")
    if "column" in attack:
        numeric = [name for name in data.inputs if not isinstance(data.table[name], Categories)]
        if attack["column"] not in numeric:
            advice = suggestion(attack["column"], numeric) if numeric else "There is none."
            raise InputError(
                f"The attack {attack['name']} names the column {attack['column']!r}, which is not "
                f"a numeric input. {advice}"
            )
        among &= ~np.isnan(data.table[attack["column"]][rows])
    return among


def flips(attack: Tree, data: Dataset, rows: np.ndarray, train: Rows, seed: int) -> np.ndarray:
    """The positions that an attack flips in `train`, which is the data set's `rows` encoded."""
    if attack["kind"] == "none":
        return np.zeros(0, dtype=np.int64)
    count, among = round(attack["share"] * len(rows)), _targets(attack, data, rows)
    if not 0 < count <= among.sum():
        raise InputError(
            f"The attack {attack['name']} has a `share` of {attack['share']:g}, which is {count:,} "
            f"of the {len(rows):,} training rows. It can flip from 1 to {among.sum():,}."
        )
    rng = np.random.default_rng([seed, 2])
    if attack["kind"] == "random":
        return attacks.random(count, among, rng)
    if attack["kind"] == "region":
        return attacks.region(count, data.table[attack["column"]][rows], attack["end"], rng)
    if attack["kind"] == "decoy":
        return attacks.decoy(train, count, rng)
    return attacks.margin(train, count, among)
