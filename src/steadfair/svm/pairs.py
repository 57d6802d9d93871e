"""SMO on a working set, in single precision: for a dense kernel."""

from typing import NamedTuple, Self

import numpy as np

from steadfair.svm.loops import FAR, aligned, inner
from steadfair.svm.matrix import Matrix
from steadfair.svm.points import Points, aims, apply, choose, knots, note

_PAIR_SET = 4096  # a power of two: an index shares 32 bits with its score
_ROOM = 1.3  # members, for each that a round needs
_OVERSHOOT = 1.3  # a step past the pair's own optimum anticipates its neighbours' answers


class Pairs(NamedTuple):
    """The working set of SMO."""

    member: np.ndarray
    beta: np.ndarray
    g: np.ndarray
    up: np.ndarray
    down: np.ndarray
    number: np.ndarray  # 0, 1, 2, …
    filled: np.ndarray  # how much of each member's row is there
    distances: np.ndarray  # rows of the kernel's distances, filled on use
    seated: np.ndarray  # of each point: whether it is a member
    counts: np.ndarray  # of members, and of the places in a row

    @classmethod
    def blank(cls, M: Matrix) -> Self:
        size = min(len(M.distances), _PAIR_SET) + 16
        g, up, down = (aligned(size, dtype=np.float32) for _ in range(3))
        return cls(
            aligned(size, dtype=np.uint32), aligned(size), g, up, down,
            np.arange(size, dtype=np.int32), aligned(size, dtype=np.int64),
            aligned(size**2, dtype=np.float32), aligned(len(M.K), dtype=np.int64), np.zeros(2, int),
        )  # fmt: skip


@inner
def _seat(P: Points, W: Pairs) -> int:
    """Add the chosen points. Members stay, and their rows with them, until too many are idle."""
    n, chosen, seated, size = len(P.g), P.chosen, W.seated, W.counts[0]
    needed = together = 0
    for i in range(n):
        needed += chosen[i]
        together += chosen[i] | seated[i]
    room = min(int(_ROOM * needed) + 16, len(W.g) - 16)
    if together > min(room, W.counts[1]):
        size, W.counts[1] = 0, (room + 15) & -16
        for i in range(n):
            seated[i] = 0
    for i in range(n):
        W.member[size], W.filled[size] = i, 0
        size += chosen[i] > seated[i]
        seated[i] |= chosen[i]
    W.counts[0] = size
    return int(size)


@inner
def _row(M: Matrix, W: Pairs, a: int) -> int:
    """Where member a's distances to the members start."""
    done, size, start = W.filled[a], W.counts[0], a * W.counts[1]
    if done < size:
        W.filled[a] = size
        rest, member, whole = W.distances[start + done :], W.member[done:], M.distances[W.member[a]]
        for k in range(((size + 15) & -16) - done):
            rest[k] = whole[member[k]]
    return int(start)


# numba widens whole numbers to 64 bits at each operation. Without the casts, so do the vectors.
@inner
def _ordered(score: np.float32) -> np.int32:
    """A whole number that rises with the score."""
    bits = np.float32(score).view(np.int32)
    return np.int32(bits ^ 0x7FFFFFFF) if bits < 0 else bits


@inner
def _short_key(bits: np.int32, index: np.int32) -> np.int32:
    return np.int32(np.int32(bits & -_PAIR_SET) | index)


@inner
def run_pairs(M: Matrix, P: Points, W: Pairs, wanted: int, goal: float, budget: float) -> float:
    """One round of SMO with second-order choice of pairs. Returns the work done."""
    choose(P, P.g, min(wanted, _PAIR_SET // 2), True)
    size = _seat(P, W)
    lanes = (size + 15) & -16  # whole vectors, filled up with points that cannot move
    g, up, down, index, zero = W.g, W.up, W.down, W.number, np.float32(0)
    for a in range(size):
        i = W.member[a]
        W.beta[a], g[a], up[a], down[a] = P.beta[i], P.g[i], P.up[i], P.down[i]
    for a in range(size, lanes):
        W.member[a], g[a], up[a], down[a] = 0, 0.0, -FAR, FAR
    step, work = zero, 0.0
    first, second = up[:size], up[:size]
    while work <= budget:
        best = np.int32(-(2**31))
        for k in range(lanes):
            g[k] += step * (second[k] - first[k])
            best = max(best, _short_key(_ordered(up[k] - g[k]), index[k]))
        a = int(best) & (_PAIR_SET - 1)
        first, top = W.distances[_row(M, W, a) :], up[a] - g[a]
        own, best, widest = index[a], np.int32(0), np.int32(0)
        for k in range(lanes):
            gap = max(top - down[k] + g[k], zero) if index[k] != own else zero
            best = max(best, _short_key(np.float32(gap * gap / first[k]).view(np.int32), index[k]))
            widest = max(widest, np.float32(gap).view(np.int32))
        if np.int32(widest).view(np.float32) <= goal:
            break
        b = int(best) & (_PAIR_SET - 1)
        second, i, j = W.distances[_row(M, W, b) :], W.member[a], W.member[b]
        ceiling, floor = knots(P, i, W.beta[a])[1], knots(P, j, W.beta[b])[0]
        above, below = ceiling - W.beta[a], W.beta[b] - floor
        exact = min(_OVERSHOOT * (top - down[b] + g[b]) / (2.0 * first[b]), above, below)
        W.beta[a] = ceiling if exact == above else W.beta[a] + exact
        W.beta[b] = floor if exact == below else W.beta[b] - exact
        up[a], down[a] = aims(W.beta[a], P.low[i], P.mid[i], P.high[i])
        up[b], down[b] = aims(W.beta[b], P.low[j], P.mid[j], P.high[j])
        step = np.float32(exact)
        work += 60 + 0.1 * size
    count = 0
    for a in range(size):
        count = note(P, count, W.member[a], W.beta[a])
    apply(M, P, count)
    return work + 0.4 * count * len(P.g)
