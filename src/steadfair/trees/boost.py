"""Gradient-boosted trees for log-loss, with weights, soft labels and monotone columns."""

from dataclasses import dataclass

import numpy as np

from steadfair.core.errors import InputError
from steadfair.trees.ensemble import Ensemble, Nodes, join

_KEPT = 255  # bins of a column, beside the one for missing cells
_BLOCK = 64  # columns kept together, so that their bins and histograms stay in the cache
_SAMPLED = 200_000  # rows that place the bins


@dataclass(frozen=True)
class Boosting:
    """The size of an ensemble. `min_leaf` is in rows, and `l2` shrinks each leaf's value."""

    trees: int = 100
    leaves: int = 15
    learning_rate: float = 0.1
    min_leaf: int = 20
    l2: float = 1.0

    def __post_init__(self) -> None:
        if min(self.trees, self.leaves - 1, self.min_leaf) < 1 or not (
            self.learning_rate > 0 and self.l2 >= 0
        ):
            raise InputError(
                f"{self} needs a tree, two leaves, a row in each, a positive rate and l2 ≥ 0."
            )


def _edges(column: np.ndarray) -> np.ndarray:
    """Thresholds between the values, for bins of about equal counts."""
    sampled = column[:: 1 + len(column) // _SAMPLED]
    values, counts = np.unique(sampled[np.isfinite(sampled)], return_counts=True)
    cuts = np.arange(len(values) - 1)
    if len(values) > _KEPT:
        # One frequent value, such as 0, fills one bin and leaves the rest to the others.
        for _ in range(4):
            counts = np.minimum(counts, counts.sum() / _KEPT)
        filled = np.cumsum(counts)
        cuts = np.unique(np.searchsorted(filled[:-2], filled[-1] * np.arange(1, _KEPT) / _KEPT))
    return np.minimum(
        values[cuts] / 2 + values[cuts + 1] / 2, np.nextafter(values[cuts + 1], -np.inf)
    )


def _bin_numbers(column: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each cell's bin, and each bin's upper edge."""
    edges = np.append(_edges(column), np.inf)
    return np.where(np.isnan(column), 0, 1 + np.searchsorted(edges, column)), edges


def _bin_codes(column: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each cell's bin, and each bin's code. The rarest of very many codes count as missing."""
    codes = np.where(column >= 0, column + 1, 0).astype(np.int64)
    counts = np.bincount(codes)[1:]
    kept = np.sort(np.argsort(-counts, kind="stable")[: min(_KEPT, np.count_nonzero(counts))])
    bins = np.zeros(len(counts) + 1, np.uint8)
    bins[kept + 1] = 1 + np.arange(len(kept))
    return bins[codes], kept


def fit_trees(
    X: np.ndarray,
    y: np.ndarray,
    weights: np.ndarray | None = None,
    *,
    categorical: np.ndarray | None = None,
    monotone: np.ndarray | None = None,
    size: Boosting = Boosting(),
) -> Ensemble:
    """Boosted trees, the same on every run, on one thread and without the interpreter's lock.

    `y` holds +1 and −1, or each row's probability of +1, so leave out unlabelled rows. Only the
    ratios of `weights` matter. NaN is a missing cell. `categorical` marks the columns of codes
    0, 1, …, and `monotone` holds +1, −1 or 0 for each column.
    """
    from steadfair.trees.grow import BINS, grow

    X, target, weights = _checked(X, y, weights)
    width = X.shape[1]
    categorical = np.zeros(width, bool) if categorical is None else np.array(categorical, bool)
    monotone = np.zeros(width) if monotone is None else np.sign(monotone).astype(float)
    if not categorical.shape == monotone.shape == (width,) or monotone[categorical].any():
        raise InputError(
            f"`categorical` and `monotone` need {width} entries, and no column can be both."
        )
    block, marks = min(width, _BLOCK), []
    by_column = np.zeros((width + -width % block, len(X)), np.uint8)
    for j in range(width):
        by_column[j], found = (_bin_codes if categorical[j] else _bin_numbers)(X[:, j].copy())
        marks.append(found)
    binned = np.ascontiguousarray(by_column.reshape(-1, block, len(X)).mT)
    offsets = np.cumsum([0, *(len(each) + 1 for each in marks)])

    share = np.clip(np.average(target, weights=weights), 1e-9, 1 - 1e-9)
    base = np.log(share / (1 - share))
    scores = np.full(len(X), base)
    shape = (size.trees, 2 * size.leaves - 1)
    feature, first_child, value = np.full(shape, -1), np.zeros(shape, np.int64), np.zeros(shape)
    goes_left = np.zeros((*shape, BINS), np.uint8)
    sums = np.empty((size.leaves, offsets[-1]), np.int64)
    for tree in zip(feature, first_child, goes_left, value, strict=True):
        odds = np.exp(np.minimum(scores, 30.0))
        grow(
            binned, by_column, offsets, categorical, monotone, target, weights, odds, scores,
            int(size.min_leaf), float(size.l2), float(size.learning_rate), sums, *tree,
        )  # fmt: skip

    roots = shape[1] * np.arange(size.trees)
    left = (first_child + roots[:, None]).ravel()
    sides = goes_left.reshape(-1, BINS)
    threshold, subset, subsets = _splits(feature.ravel(), sides, marks, categorical)
    nodes = Nodes(
        roots, feature.ravel(), threshold, left, left + 1, sides[:, 0], subset, subsets,
        value.ravel(),
    )  # fmt: skip
    return join([nodes], base, width)


def _checked(
    X: np.ndarray, y: np.ndarray, weights: np.ndarray | None
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The rows with any weight: inputs, probabilities of +1, and weights with a mean of 1."""
    X, y = np.asarray(X, float), np.asarray(y, float)
    weights = np.ones(len(y)) if weights is None else np.asarray(weights, float)
    if X.ndim != 2 or not X.shape[1] or not y.shape == weights.shape == (len(X),):
        raise InputError(f"Inputs of shape {X.shape} need a label and a weight for each row.")
    if not ((y == -1) | ((y >= 0) & (y <= 1))).all():
        raise InputError("Labels for trees are +1 and −1, or probabilities.")
    if not (np.isfinite(weights).all() and (weights >= 0).all() and weights.any()):
        raise InputError("Weights must be finite and at least 0, and one must be above 0.")
    if not weights.all():
        X, y, weights = X[weights > 0], y[weights > 0], weights[weights > 0]
    return X, np.maximum(y, 0.0), weights / weights.mean()


def _splits(
    feature: np.ndarray, sides: np.ndarray, marks: list[np.ndarray], categorical: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """From the bins that go left to an ensemble's `threshold`, `subset` and `subsets`."""
    by_subset = (feature >= 0) & categorical[feature]
    subset = np.where(by_subset, np.cumsum(by_subset) - 1, -1)
    codes = max((marks[j].max(initial=0) + 1 for j in np.flatnonzero(categorical)), default=0)
    subsets = np.repeat(sides[by_subset, :1], codes + 1, axis=1)
    threshold = np.zeros(len(feature))
    for j in np.unique(feature[feature >= 0]):
        nodes = np.flatnonzero(feature == j)
        left = sides[nodes, 1 : len(marks[j]) + 1]
        if categorical[j]:
            subsets[np.ix_(subset[nodes], marks[j])] = left
        else:
            threshold[nodes] = marks[j][left.sum(axis=1, dtype=int) - 1]
    return threshold, subset, subsets
