"""Compiled branch and bound, for a point near each row that gets a wanted decision.

A column's thresholds cut it into cells, numbered through all columns, and a box is a range of
cells in each. The sum of each tree's best leaf that meets the box bounds the score there. If the
bound is on the wrong side, the box is closed. If those leaves share a point, it is an example.
Otherwise the box is cut where they disagree the most.
"""

from typing import Any, NamedTuple

import numpy as np
from numba import int64, uint32, uint64

from steadfair.core.compiled import cached_njit
from steadfair.trees.ensemble import Routes
from steadfair.trees.walk import inner, slot

CERTIFIED, FLIPPED, UNDECIDED = 0, 1, 2


class Cells(NamedTuple):
    tree: np.ndarray  # by node
    parent: np.ndarray  # by node; −1 for a root
    cut: np.ndarray  # by node: the last cell that goes left, or −1 if the column cannot move
    edges: np.ndarray  # by cell: its upper edge, which it includes
    first: np.ndarray  # by column, and one more: its first cell
    movable: np.ndarray  # the columns that may move and have a threshold


class Box(NamedTuple):
    """By column, but for `cost`, which is a cell's squared distance as a share of the ball's."""

    least: np.ndarray
    most: np.ndarray
    slots: np.ndarray
    low: np.ndarray
    high: np.ndarray
    home: np.ndarray
    cost: np.ndarray


class Leaves(NamedTuple):
    """The leaves in reach, by tree and best first, with the ranges of cells that each needs."""

    queue: np.ndarray
    best: np.ndarray  # by tree
    at: np.ndarray  # by tree: its best leaf that meets the box
    end: np.ndarray  # by tree
    node: np.ndarray
    gain: np.ndarray
    first: np.ndarray  # by leaf, and one more: its first row of `needs`
    needs: np.ndarray  # column, low, high


class Branches(NamedTuple):
    wanted: np.ndarray  # by column: the range that the best leaves share
    votes: np.ndarray  # by cell: the loss from going left of its upper edge, and right
    frames: np.ndarray  # by depth: column, its range before, the other side's range, trail length
    trail: np.ndarray  # tree, and its leaf before


@inner
def _reach(trees: Routes, cells: Cells, box: Box, leaves: Leaves, sign: float) -> Any:
    """Queue every node in reach, and note each tree's best leaf. Returns the queue's length."""
    queue, best = leaves.queue, leaves.best
    for t in range(len(trees.roots)):
        queue[t], best[t] = trees.roots[t], -np.inf
    head, tail = uint64(0), uint64(len(trees.roots))
    while head < tail:
        node = queue[head]
        head += uint64(1)
        if trees.feature[node] < 0:
            tree = cells.tree[node]
            best[tree] = max(best[tree], sign * trees.value[node])
            continue
        j, threshold = uint32(trees.feature[node]), trees.threshold[node]
        turn = trees.turns[trees.table[node] + box.slots[j]] != 0
        queue[tail] = trees.children[uint64(2) * node]
        tail += uint64(1) - uint64((box.least[j] > threshold) | turn)
        queue[tail] = trees.children[uint64(2) * node + uint64(1)]
        tail += uint64((box.most[j] > threshold) | turn)
    return int64(tail)


@inner
def _cell(edges: np.ndarray, low: int, high: int, value: float) -> int:
    while low < high:
        middle = (low + high) // 2
        low, high = (middle + 1, high) if value > edges[middle] else (low, middle)
    return low


@inner
def _nearest(edges: np.ndarray, cell: int, home: int) -> float:
    return edges[cell] if cell < home else np.nextafter(edges[cell - 1], np.inf)


@inner
def _open_box(
    x: np.ndarray, down: np.ndarray, up: np.ndarray, ball: bool, cells: Cells, box: Box
) -> None:
    for j in cells.movable:
        first, last = cells.first[j], cells.first[j + 1] - 1
        box.low[j] = _cell(cells.edges, first, last, box.least[j])
        box.high[j] = _cell(cells.edges, first, last, box.most[j])
        home = box.home[j] = _cell(cells.edges, first, last, x[j])
        for cell in range(box.low[j], box.high[j] + 1):
            box.cost[cell] = 0.0
            if ball and cell != home:
                budget = down[j] if cell < home else up[j]
                box.cost[cell] = ((_nearest(cells.edges, cell, home) - x[j]) / budget) ** 2


@inner
def _list_leaves(
    trees: Routes, cells: Cells, box: Box, leaves: Leaves, sign: float, queued: int, slack: float
) -> None:
    """List the queued leaves that fall short of their tree's best by no more than `slack`."""
    at, end, count = leaves.at, leaves.end, 0
    for t in range(len(end)):
        end[t] = 0
    for node in leaves.queue[:queued]:
        t = cells.tree[node]
        if trees.feature[node] < 0 and leaves.best[t] - sign * trees.value[node] <= slack:
            leaves.queue[count] = node
            count += 1
            end[t] += 1
    start = 0
    for t in range(len(end)):
        at[t], end[t], start = start, start, start + end[t]
    for node in leaves.queue[:count]:
        t, gain = cells.tree[node], sign * trees.value[node]
        k = end[t]
        end[t] += 1
        while k > at[t] and leaves.gain[k - 1] < gain:
            leaves.gain[k], leaves.node[k] = leaves.gain[k - 1], leaves.node[k - 1]
            k -= 1
        leaves.gain[k], leaves.node[k] = gain, node
    needs, used = leaves.needs, 0
    for k in range(count):
        leaves.first[k], child = used, leaves.node[k]
        while cells.parent[child] >= 0:
            above = cells.parent[child]
            j, cut = trees.feature[above], cells.cut[above]
            if box.low[j] <= cut < box.high[j]:
                m = int64(leaves.first[k])
                while m < used and needs[m, 0] != j:
                    m += 1
                if m == used:
                    needs[m, 0], needs[m, 1], needs[m, 2] = j, box.low[j], box.high[j]
                    used += 1
                if child == trees.children[2 * above]:
                    needs[m, 2] = min(needs[m, 2], cut)
                else:
                    needs[m, 1] = max(needs[m, 1], cut + 1)
            child = above
    leaves.first[count] = used


@inner
def _cost(box: Box, j: int, low: int, high: int) -> float:
    return box.cost[uint32(min(max(box.home[j], low), high))]


@inner
def _next_leaf(box: Box, leaves: Leaves, k: int, end: int, ball: bool, room: float) -> int:
    """The first leaf from k on that meets the box, within what is left of the ball."""
    while k < end:
        more = 0.0
        for m in range(leaves.first[k], leaves.first[k + 1]):
            j = leaves.needs[m, 0]
            low, high = max(leaves.needs[m, 1], box.low[j]), min(leaves.needs[m, 2], box.high[j])
            if low > high:
                more = np.inf
                break
            if ball:
                more += _cost(box, j, low, high) - _cost(box, j, box.low[j], box.high[j])
        if more <= room:
            break
        k += 1
    return k


@inner
def _vote(
    cells: Cells, box: Box, leaves: Leaves, way: Branches, ball: bool, room: float, slack: float
) -> bool:
    """Weigh what each best leaf needs by its lead over the next. True if they share a point."""
    wanted, votes = way.wanted, way.votes
    for j in cells.movable:
        wanted[j, 0], wanted[j, 1] = box.low[j], box.high[j]
        for cell in range(box.low[j], box.high[j]):
            votes[cell, 0] = votes[cell, 1] = 0.0
    for t in range(len(leaves.at)):
        k, lead = leaves.at[t], -1.0
        for m in range(leaves.first[k], leaves.first[k + 1]):
            j, low, high = leaves.needs[m, 0], leaves.needs[m, 1], leaves.needs[m, 2]
            if low <= box.low[j] and high >= box.high[j]:
                continue
            if lead < 0:
                other = _next_leaf(box, leaves, k + 1, leaves.end[t], ball, room)
                lead = leaves.gain[k] - leaves.gain[other] if other < leaves.end[t] else slack
                lead += 1e-6 * slack
            if low > box.low[j]:
                votes[low - 1, 0] += lead
                wanted[j, 0] = max(wanted[j, 0], low)
            if high < box.high[j]:
                votes[high, 1] += lead
                wanted[j, 1] = min(wanted[j, 1], high)
    spent = 0.0
    for j in cells.movable:
        if wanted[j, 0] > wanted[j, 1]:
            return False
        spent += _cost(box, j, wanted[j, 0], wanted[j, 1])
    return spent <= 1.0


@inner
def _choose(cells: Cells, box: Box, votes: np.ndarray, room: float, slack: float) -> tuple:
    """The column and cut at which both sides lose the most, and whether left loses less."""
    top, column, cut, left_first = -1.0, -1, -1, True
    for j in cells.movable:
        low, high = box.low[j], box.high[j]
        for cell in range(high - 2, low - 1, -1):
            votes[cell, 0] += votes[cell + 1, 0]
        lost_right, now = 0.0, _cost(box, j, low, high)
        for cell in range(low, high):
            lost_right += votes[cell, 1]
            if votes[cell, 0] + lost_right == 0:
                continue
            # Using up a share of the ball counts as losing that share of the slack.
            left = votes[cell, 0] / slack + (_cost(box, j, low, cell) - now) / (room + 1e-12)
            right = lost_right / slack + (_cost(box, j, cell + 1, high) - now) / (room + 1e-12)
            merit = (min(left, 1.0) + 0.01) * (min(right, 1.0) + 0.01)
            if merit > top:
                top, column, cut, left_first = merit, j, cell, left <= right
    return column, cut, left_first


@inner
def _branch(
    cells: Cells, box: Box, leaves: Leaves, way: Branches, ball: bool, start: float, work: int
) -> int:
    """Depth first, until `start` plus a point's leaves is above 0. `way.wanted` then holds it."""
    frames, trail, depth, trailed = way.frames, way.trail, 0, 0
    for _ in range(work):
        room = 1.0
        for j in cells.movable:
            room -= _cost(box, j, box.low[j], box.high[j])
        slack = start if room >= 0 else -np.inf
        for t in range(len(leaves.at) if room >= 0 else 0):
            k = _next_leaf(box, leaves, leaves.at[t], leaves.end[t], ball, room)
            if k == leaves.end[t]:
                slack = -np.inf
                break
            if k != leaves.at[t]:
                trail[trailed, 0], trail[trailed, 1], leaves.at[t] = t, leaves.at[t], k
                trailed += 1
            slack += leaves.gain[k]
        if slack > 0:
            if _vote(cells, box, leaves, way, ball, room, slack):
                return FLIPPED
            j, cut, left_first = _choose(cells, box, way.votes, room, slack)
            if j < 0:  # the box's own nearest point is on the ball, within rounding
                return FLIPPED
            low, high, frame = box.low[j], box.high[j], frames[depth]
            depth += 1
            frame[0], frame[1], frame[2], frame[5] = j, low, high, trailed
            if left_first:
                box.high[j], frame[3], frame[4] = cut, cut + 1, high
            else:
                box.low[j], frame[3], frame[4] = cut + 1, low, cut
            continue
        while depth and frames[depth - 1, 3] < 0:
            depth -= 1
            j = frames[depth, 0]
            box.low[j], box.high[j] = frames[depth, 1], frames[depth, 2]
        if not depth:
            return CERTIFIED
        frame = frames[depth - 1]
        box.low[frame[0]], box.high[frame[0]], frame[3] = frame[3], frame[4], -1
        while trailed > frame[5]:
            trailed -= 1
            leaves.at[trail[trailed, 0]] = trail[trailed, 1]
    return UNDECIDED


@inner
def _move(x: np.ndarray, ball: bool, cells: Cells, box: Box, wanted: np.ndarray) -> None:
    """Into the wanted cells and off their edges, so that rounding elsewhere cannot undo it."""
    spent = 0.0
    for j in cells.movable:
        spent += _cost(box, j, wanted[j, 0], wanted[j, 1])
    # A step is at most one budget, so in a ball they sum to less than the distance left.
    share = max(1.0 - np.sqrt(spent), 0.0) / (2 * len(cells.movable)) if ball else 0.5
    for j in cells.movable:
        home = box.home[j]
        cell = min(max(home, wanted[j, 0]), wanted[j, 1])
        if cell == home:
            continue
        if cell > home:
            far = min(cells.edges[cell], box.most[j])
        elif cell > cells.first[j]:
            far = max(np.nextafter(cells.edges[cell - 1], np.inf), box.least[j])
        else:
            far = box.least[j]
        near = _nearest(cells.edges, cell, home)
        x[j] = near + share * (far - near)


@cached_njit(nogil=True, error_model="numpy")
def search(
    X: np.ndarray,
    signs: np.ndarray,
    starts: np.ndarray,
    down: np.ndarray,
    up: np.ndarray,
    ball: bool,
    work: int,
    trees: Routes,
    cells: Cells,
    box: Box,
    leaves: Leaves,
    way: Branches,
    status: np.ndarray,
) -> None:
    """For each row, look for start + sign·Σ leaves > 0, and move the row there if it is found."""
    for i in range(len(X)):
        x, sign = X[i], signs[i]
        for j in range(len(x)):
            box.least[j], box.most[j] = x[j] - down[j], x[j] + up[j]
            box.slots[j] = slot(x[j], trees.codes[j])
        queued = _reach(trees, cells, box, leaves, sign)
        slack = starts[i]
        for gain in leaves.best:
            slack += gain
        status[i] = CERTIFIED
        if slack > 0:
            _open_box(x, down, up, ball, cells, box)
            _list_leaves(trees, cells, box, leaves, sign, queued, slack)
            status[i] = _branch(cells, box, leaves, way, ball, starts[i], work)
            if status[i] == FLIPPED:
                _move(x, ball, cells, box, way.wanted)
