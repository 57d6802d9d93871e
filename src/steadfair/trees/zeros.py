"""Trees that send a cell of exactly 0 the way of a missing one, as XGBoost reads a sparse table."""

import numpy as np

from steadfair.core.errors import InputError
from steadfair.trees.ensemble import Ensemble, Nodes, join

_MOST_CELLS = 200_000_000  # nodes times columns
_BELOW = -1e-300  # the last threshold before 0
# What the path to a node says of a column.
_ANY, _NEGATIVE, _NOT_NEGATIVE, _ZERO, _POSITIVE = range(5)


def zero_as_missing(trees: Ensemble, columns: np.ndarray) -> Ensemble:
    """With plain thresholds that do so for the columns in the mask.

    Before a split that sends 0 and a missing cell different ways, two new splits part the negative
    numbers, 0 and the positive ones, and each gets its own copy of what lies below.
    """
    place = np.where(columns, np.cumsum(columns), 0)  # 0 stands for every other column
    node = trees.roots
    known = np.zeros((len(node), place.max() + 1), np.int8)
    levels, count = [], 0
    while len(node):
        node = _past_settled(trees, node, known, place)
        feature, threshold = trees.feature[node], trees.threshold[node]
        at = np.where(feature >= 0, place[feature], 0)
        state = known[np.arange(len(node)), at]
        first = (at > 0) & (state == _ANY) & (trees.missing_left[node] != (threshold >= 0))
        second = state == _NOT_NEGATIVE
        split, count = feature >= 0, count + len(node)
        if count * known.shape[1] > _MOST_CELLS:
            raise InputError(
                "XGBoost reads each 0 of a sparse table as missing, and these trees are too deep "
                "to follow that in so many columns. Let fewer move, or train on a dense table."
            )
        threshold = np.select([first, second], [_BELOW, 0.0], threshold)
        levels.append((node, threshold, count + 2 * np.cumsum(split) - 2, first | second))
        children = np.where(first | second, node, [trees.left[node], trees.right[node]])
        states = np.select(
            [first, second], [[[_NEGATIVE], [_NOT_NEGATIVE]], [[_ZERO], [_POSITIVE]]], state
        )
        node, known = children.T[split].ravel(), np.repeat(known[split], 2, axis=0)
        known[np.arange(len(node)), np.repeat(at[split], 2)] = states.T[split].ravel()
    node, threshold, left, added = map(np.concatenate, zip(*levels, strict=True))
    nodes = Nodes(
        np.arange(len(trees.roots)), trees.feature[node], threshold, left, left + 1,
        # A missing cell goes where 0 does: right at the first new split, and left at the second.
        np.where(added, threshold == 0, trees.missing_left[node]),
        trees.subset[node], trees.subsets, trees.value[node],
    )  # fmt: skip
    return join([nodes], trees.base, trees.width)


def _past_settled(
    trees: Ensemble, node: np.ndarray, known: np.ndarray, place: np.ndarray
) -> np.ndarray:
    """Each node, or the first below it whose split the path leaves open."""
    while True:
        feature, threshold = trees.feature[node], trees.threshold[node]
        state = known[np.arange(len(node)), np.where(feature >= 0, place[feature], 0)]
        left = np.where(state == _ZERO, trees.missing_left[node], state == _NEGATIVE)
        settled = (state == _ZERO) | (state == np.where(threshold >= 0, _NEGATIVE, _POSITIVE))
        if not settled.any():
            return node
        node = np.where(settled, np.where(left, trees.left[node], trees.right[node]), node)
