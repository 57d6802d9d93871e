"""Compiled growth of one tree, best leaf first, from histograms of gradients.

A row's gradient g and curvature h are rounded to whole numbers and packed into one 64-bit word,
g above h. One addition then sums both, and a sibling's histogram is an exact difference.
A leaf's value is v = −G/(H + l2), kept within the bounds that monotone splits above it set,
and it lowers the loss in proportion to −v·(2G + (H + l2)·v).
"""

from typing import Any

import numpy as np
from numba import int64, uint64

from steadfair.core.compiled import cached_njit
from steadfair.trees.walk import inner

BINS = 256  # bin 0 holds missing cells
_LOW_HALF = 0xFFFFFFFF
_RANGE = 2.0**30
_LEAST_CURVATURE = 1e-3
_RARE = 10.0  # a category with fewer rows in a node goes with the missing cells


@inner
def _leaf(total: int, units: tuple[float, float, float], low: float, high: float) -> tuple:
    """The value of a leaf with these packed sums, and its worth."""
    G, H = (total >> 32) * units[0], (total & _LOW_HALF) * units[1] + units[2]
    value = min(max(-G / H, low), high)
    return value, -value * (2.0 * G + H * value)


@inner
def _best_split(
    sums: np.ndarray,
    total: int,
    size: int,
    offsets: np.ndarray,
    categorical: np.ndarray,
    monotone: np.ndarray,
    units: tuple[float, float, float],
    low: float,
    high: float,
    min_leaf: int,
    order: np.ndarray,
    keys: np.ndarray,
    goes_left: np.ndarray,
) -> tuple:
    """Gain, column and the left side's sums. `goes_left` is filled for that column's bins."""
    # Rows are not counted: a side's share of them is taken to be its share of the curvature.
    per_row = (total & _LOW_HALF) / size
    least = max((min_leaf - 0.5) * per_row, _LEAST_CURVATURE / units[1])
    parent = _leaf(total, units, low, high)[1]
    best, column, best_left = parent + 1e-9, -1, 0
    for j in range(len(categorical)):
        start, bins = offsets[j], offsets[j + 1] - offsets[j]
        loose, used = sums[start], 0
        for b in range(1, bins):
            here = sums[uint64(start + b)]
            if not categorical[j]:
                order[uint64(used)] = b
                used += here != 0
            elif (here & _LOW_HALF) < _RARE * per_row:
                loose += here
            else:
                key = (here >> 32) * units[0] / ((here & _LOW_HALF) * units[1] + _RARE)
                k = used
                while k and keys[k - 1] > key:
                    keys[k], order[k] = keys[k - 1], order[k - 1]
                    k -= 1
                keys[k], order[k] = key, b
                used += 1
        cut, loose_left = -1, False
        for side in range(2 if loose else 1):
            left = loose * side
            for k in range(used):
                left += sums[uint64(start + order[k])]
                if (left & _LOW_HALF) < least:
                    continue
                if ((total - left) & _LOW_HALF) < least:
                    break
                below, worth = _leaf(left, units, low, high)
                above, more = _leaf(total - left, units, low, high)
                if worth + more > best and monotone[j] * (above - below) >= 0:
                    best, best_left, cut, loose_left = worth + more, left, k, side == 1
        if cut < 0:
            continue
        column = j
        if not loose:
            loose_left = 2 * (best_left & _LOW_HALF) > (total & _LOW_HALF)
        # Bins that are empty here are shared between the sides, which leaves the widest margin.
        last = (order[cut] + order[cut + 1] - 1) // 2 if cut + 1 < used else bins
        for b in range(bins):
            goes_left[b] = loose_left if categorical[j] or b == 0 else b <= last
        for k in range(used):
            goes_left[order[k]] = k <= cut
    return best - parent, column, best_left


@inner
def _pack(odds: np.ndarray, target: np.ndarray, weights: np.ndarray, packed: np.ndarray) -> tuple:
    """Fill `packed`. Returns its sum, and what one unit of g and of h stands for."""
    g_unit = h_unit = 1e-12
    for i in range(len(odds)):
        p = odds[i] / (1.0 + odds[i])
        g_unit += weights[i] * abs(p - target[i])
        h_unit += weights[i] * p * (1.0 - p)
    g_scale, h_scale, total = _RANGE / g_unit, _RANGE / h_unit, 0
    for i in range(len(odds)):
        p = odds[i] / (1.0 + odds[i])
        g = int(np.floor(weights[i] * (p - target[i]) * g_scale + 0.5))
        packed[i] = (g << 32) + int(weights[i] * p * (1.0 - p) * h_scale) + 1
        total += packed[i]
    return total, 1.0 / g_scale, 1.0 / h_scale


@inner
def _histogram(
    binned: np.ndarray, packed: np.ndarray, rows: np.ndarray, offsets: np.ndarray, sums: np.ndarray
) -> None:
    for block in range(len(binned)):
        first = block * binned.shape[2]
        last = min(first + binned.shape[2], len(offsets) - 1)
        for b in range(offsets[first], offsets[last]):
            sums[uint64(b)] = 0
        for row in rows:
            word = packed[row]
            for j in range(uint64(last - first)):
                sums[uint64(offsets[uint64(first) + j] + binned[uint64(block), row, j])] += word


@inner
def _partition(bins: np.ndarray, goes_left: np.ndarray, rows: np.ndarray, spare: np.ndarray) -> Any:
    """Put the rows that go left first, keeping their order, and count them."""
    lefts = rights = uint64(0)
    for k in range(len(rows)):
        row = rows[k]
        left = uint64(goes_left[bins[row]])
        rows[lefts] = spare[rights] = row
        lefts += left
        rights += uint64(1) - left
    for k in range(rights):
        rows[lefts + k] = spare[k]
    return int64(lefts)


@cached_njit(nogil=True, error_model="numpy")
def grow(
    binned: np.ndarray,
    by_column: np.ndarray,
    offsets: np.ndarray,
    categorical: np.ndarray,
    monotone: np.ndarray,
    target: np.ndarray,
    weights: np.ndarray,
    odds: np.ndarray,
    scores: np.ndarray,
    min_leaf: int,
    l2: float,
    rate: float,
    sums: np.ndarray,
    feature: np.ndarray,
    first_child: np.ndarray,
    goes_left: np.ndarray,
    value: np.ndarray,
) -> None:
    """Fill the last four arrays with a tree, and add it to `scores`. `sums` is working space."""
    count, most = len(scores), len(feature)
    packed = np.empty(count, np.int64)
    rows, spare = np.empty(count, np.uint32), np.empty(count, np.uint32)
    order, keys = np.empty(BINS, np.int64), np.empty(BINS, np.float64)
    begin, end, home = np.empty(most, np.int64), np.empty(most, np.int64), np.empty(most, np.int64)
    total, left_total = np.empty(most, np.int64), np.empty(most, np.int64)
    column, gain = np.empty(most, np.int64), np.empty(most, np.float64)
    low, high = np.empty(most, np.float64), np.empty(most, np.float64)
    for i in range(count):
        rows[i] = i
    total[0], g_unit, h_unit = _pack(odds, target, weights, packed)
    units = (g_unit, h_unit, l2 + 1e-12)
    begin[0], end[0], home[0], low[0], high[0] = 0, count, 0, -np.inf, np.inf
    _histogram(binned, packed, rows, offsets, sums[0])
    searched, nodes = 0, 1
    while nodes + 2 <= most:
        for n in range(searched, nodes):
            gain[n], column[n], left_total[n] = _best_split(
                sums[home[n]], total[n], max(end[n] - begin[n], 1), offsets, categorical,
                monotone, units, low[n], high[n], min_leaf, order, keys, goes_left[n],
            )  # fmt: skip
        searched, n = nodes, -1
        for other in range(nodes):
            if feature[other] < 0 <= column[other] and (n < 0 or gain[other] > gain[n]):
                n = other
        if n < 0:
            break
        a, b, j = nodes, nodes + 1, column[n]
        nodes += 2
        feature[n], first_child[n] = j, a
        middle = begin[n] + _partition(by_column[j], goes_left[n], rows[begin[n] : end[n]], spare)
        begin[a], end[a], begin[b], end[b] = begin[n], middle, middle, end[n]
        total[a], total[b] = left_total[n], total[n] - left_total[n]
        low[a], high[a], low[b], high[b] = low[n], high[n], low[n], high[n]
        between = _leaf(total[a], units, low[n], high[n])[0] / 2
        between += _leaf(total[b], units, low[n], high[n])[0] / 2
        if monotone[j] > 0:
            high[a] = low[b] = between
        elif monotone[j] < 0:
            low[a] = high[b] = between
        if nodes + 2 <= most:
            small, large = (a, b) if middle - begin[n] < end[n] - middle else (b, a)
            home[small], home[large] = nodes // 2, home[n]
            part, whole = sums[home[small]], sums[home[large]]
            _histogram(binned, packed, rows[begin[small] : end[small]], offsets, part)
            for k in range(len(whole)):
                whole[k] -= part[k]
    for n in range(nodes):
        if feature[n] < 0:
            step = value[n] = rate * _leaf(total[n], units, low[n], high[n])[0]
            for row in rows[begin[n] : end[n]]:
                scores[row] += step
