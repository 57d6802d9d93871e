"""Chains of SVMs on a kernel matrix, solved in the dual.

Each distinct input has one variable, β = α⁺ − α⁻, with three knots: low = −c⁻ ≤ mid = c⁺ − c⁻ ≤
high = c⁺. Below mid the optimum wants its score g = (Kβ)ᵢ + b at +1, and above mid at −1. `up` and
`down` hold the score that a rise or a fall of β aims for, so a point is free when they are equal,
and LIBSVM's violation is max(up − g) − min(down − g).

A problem starts from the straight line through two earlier solutions, because the solution is
piecewise linear in the bounds. Then rounds of one of three methods follow, until the violation,
measured on all points in double precision, is small enough:

- pairs: SMO on a working set, in single precision;
- sweeps: coordinate steps, for a kernel near the identity;
- pivots: an active-set method on a swept tableau, when the first two prove slow.

The choice rests on counted work, never on a clock. All the loops share this file because numba's
cache does not notice a change in another.
"""

from typing import Any

import numpy as np
from llvmlite import binding
from numba import types
from numba.extending import get_cython_function_address

from steadfair.svm.chain import TOLERANCE, Chain, Solved, entry, inner
from steadfair.svm.workspace import Matrix, Pairs, Plan, Points, Tableau, make_plan, workspace

_FAR = 1e30
_PAIR_SET = 2048  # a power of two: an index shares 32 bits with its score
_DELAYED = 48  # pivots gathered for one matrix product
_JOINING = 96  # points that join the tableau in one product
_MOST_EXTRA = 128  # points at a knot that join in a round, on each side
_PANEL = 96
_MOST_ROUNDS = 1000
_DRIFT = 1e-5  # scores are recomputed before rounding can have moved them this far
_SIZE, _SWEPT, _PENDING = range(3)
_DEBT, _WAIT = range(2)


def _blas(name: str, arguments: int) -> Any:
    """SciPy's BLAS under a fixed symbol. np.dot cannot add in place or work on part of an array."""
    address = get_cython_function_address("scipy.linalg.cython_blas", name)
    binding.add_symbol(f"steadfair_{name}", address)
    return types.ExternalFunction(f"steadfair_{name}", types.void(*[types.uintp] * arguments))


_dgemm, _dsymm, _dsymv = _blas("dgemm", 13), _blas("dsymm", 12), _blas("dsymv", 10)


@inner
def _aims(beta: float, low: float, mid: float, high: float) -> tuple[float, float]:
    up = 1.0 if beta < mid else -1.0 if beta < high else -_FAR
    return up, -1.0 if beta > mid else 1.0 if beta > low else _FAR


@inner
def _knots(P: Points, i: int, beta: float) -> tuple[float, float]:
    """The nearest knots below and above."""
    mid = P.mid[i]
    return mid if beta > mid else P.low[i], mid if beta < mid else P.high[i]


@inner
def _key(score: float, i: int) -> int:
    """Orders by a score ≥ 0 and carries i along, so that an argmax is one vectorised maximum."""
    return int(np.float64(score).view(np.int64) & -65536) | i


@inner
def _dot(a: np.ndarray, b: np.ndarray) -> float:
    total = 0.0
    for k in range(len(a)):
        total += a[k] * b[k]
    return total


@inner
def _add_column(M: Matrix, g: np.ndarray, i: int, step: float) -> None:
    if len(M.starts):
        columns, values = M.columns[M.starts[i] :], M.values[M.starts[i] :]
        for j in range(M.starts[i + 1] - M.starts[i]):
            g[columns[j]] += step * values[j]
    else:
        row = M.K[i]
        for j in range(len(g)):
            g[j] += step * row[j]


@inner
def _note(P: Points, count: int, i: int, beta: float) -> int:
    """Set βᵢ, and leave its effect on g to `_apply`."""
    # A point that only rounding keeps from a knot would count as free, and pin b.
    for knot in (P.low[i], P.mid[i], P.high[i]):
        beta = knot if abs(beta - knot) <= 1e-14 * (P.high[i] - P.low[i]) else beta
    P.moved[count], P.moves[count] = i, beta - P.beta[i]
    P.beta[i] = beta
    P.up[i], P.down[i] = _aims(beta, P.low[i], P.mid[i], P.high[i])
    return count + (P.moves[count] != 0)


@inner
def _apply(M: Matrix, P: Points, count: int) -> None:
    K, g, moved, moves = M.K, P.g, P.moved, P.moves
    if M.factored and count:
        w, width = P.spare, K.shape[1]
        for j in range(width):
            w[j] = 0.0
        for k in range(count):
            row, step = K[moved[k]], moves[k]
            for j in range(width):
                w[j] += step * row[j]
        for i in range(len(g)):
            g[i] += _dot(K[i], w)
        return
    whole = 0 if len(M.starts) else count // 4 * 4
    for k in range(0, whole, 4):
        a, b, c, d = K[moved[k]], K[moved[k + 1]], K[moved[k + 2]], K[moved[k + 3]]
        sa, sb, sc, sd = moves[k], moves[k + 1], moves[k + 2], moves[k + 3]
        for j in range(len(g)):
            g[j] += sa * a[j] + sb * b[j] + sc * c[j] + sd * d[j]
    for k in range(whole, count):
        _add_column(M, g, moved[k], moves[k])


@inner
def _measure(P: Points) -> tuple[float, int]:
    """Move b to the middle of its range. Returns the violation and the number of free points."""
    g, up, down = P.g, P.up, P.down
    rise, fall, free = -_FAR, -_FAR, 0
    for i in range(len(g)):
        rise, fall = max(rise, up[i] - g[i]), max(fall, g[i] - down[i])
        free += up[i] == down[i]
    for i in range(len(g)):
        g[i] += (rise - fall) / 2
    return rise + fall, free


@inner
def _choose(P: Points, g: np.ndarray, wanted: int, free_too: bool) -> None:
    """Mark in `chosen` about `wanted` points that most want to rise, and as many to fall."""
    score, chosen, n = P.spare, P.chosen, len(g)
    for i in range(n):
        chosen[i] = 0
    for rising in range(2):
        low, high = -3.0, -3.0
        for i in range(n):
            score[i] = P.up[i] - g[i] if rising else g[i] - P.down[i]
            score[i] = score[i] if free_too or P.up[i] != P.down[i] else -_FAR
            high = max(high, score[i])
        above = 0
        for _ in range(24):
            middle, count = (low + high) / 2, 0
            for i in range(n):
                count += score[i] > middle
            if count > wanted:
                low = middle
            else:
                high, above = middle, count
                if 8 * count >= 7 * wanted:
                    break
        for i in range(n):
            chosen[i] |= score[i] > high
        if 8 * above < 7 * wanted:  # ties
            for i in range(n):
                if low < score[i] <= high and above < wanted:
                    chosen[i] = 1
                    above += 1


@inner
def _balance(M: Matrix, P: Points, takers: int) -> None:
    """Restore Σβ = 0: by `takers` free points if they have room, then by the keenest points."""
    beta, n = P.beta, len(P.beta)
    lack, mass = 0.0, 0.0
    for i in range(n):
        lack -= beta[i]
        mass += abs(beta[i])
    if abs(lack) <= 1e-14 * mass:
        return
    count = 0
    for i in range(n):
        if P.up[i] == P.down[i]:
            floor, ceiling = _knots(P, i, beta[i])
            step = min(max(lack / max(takers, 1), (floor - beta[i]) / 2), (ceiling - beta[i]) / 2)
            count = _note(P, count, i, beta[i] + step)
            lack, takers = lack - step, takers - 1
            if lack == 0:
                break
    while abs(lack) > 1e-14 * mass:
        if not M.factored:  # with a factor, one column costs as much as all
            _apply(M, P, count)
            count = 0
        best = 0
        for i in range(n):
            score = P.up[i] - P.g[i] if lack > 0 else P.g[i] - P.down[i]
            best = max(best, _key(max(score + 2.0**24, 1.0) if score > -_FAR / 2 else 0.0, i))
        i = best & 65535
        floor, ceiling = _knots(P, i, beta[i])
        if _note(P, count, i, min(max(beta[i] + lack, floor), ceiling)) == count:
            break
        lack -= P.moves[count]
        count += 1
    _apply(M, P, count)


@inner
def _distances(M: Matrix, W: Pairs, size: int, a: int) -> int:
    """Where the row of member a starts."""
    start = a * ((size + 15) & -16)
    row = W.distances[start : start + size]
    if not W.filled[a]:
        W.filled[a] = 1
        K, own, member = M.K[W.member[a]], M.diagonal[W.member[a]], W.member
        for k in range(size):
            row[k] = max((own + M.diagonal[member[k]]) / 2 - K[member[k]], 1e-12)
    return start


@inner
def _short_key(score: np.float32, index: np.int32) -> np.int32:
    bits = np.float32(score).view(np.int32)
    return np.int32(((bits ^ ((bits >> 31) & 0x7FFFFFFF)) & -_PAIR_SET) | index)


@inner
def _pairs(M: Matrix, P: Points, W: Pairs, wanted: int, goal: float, budget: float) -> float:
    """One round of SMO with second-order choice of pairs. Returns the work done."""
    _choose(P, P.g, min(wanted, _PAIR_SET // 2), True)
    size = 0
    for i in range(len(P.g)):
        W.member[size] = i
        size += P.chosen[i]
    g, up, down, index, zero = W.g, W.up, W.down, W.number, np.float32(0)
    for a in range(size):
        i = W.member[a]
        W.beta[a], g[a], up[a], down[a], W.filled[a] = P.beta[i], P.g[i], P.up[i], P.down[i], 0
    step, work = zero, 0.0
    first, second = up[:size], up[:size]
    while work <= budget:
        best = np.int32(-(2**31))
        for k in range(size):
            g[k] += step * (second[k] - first[k])
            best = max(best, _short_key(up[k] - g[k], index[k]))
        a = int(best) & (_PAIR_SET - 1)
        first, top = W.distances[_distances(M, W, size, a) :], up[a] - g[a]
        own, best, widest = index[a], np.int32(0), np.int32(0)
        for k in range(size):
            gap = max(top - down[k] + g[k], zero) if index[k] != own else zero
            best = max(best, _short_key(gap * gap / first[k], index[k]))
            widest = max(widest, np.float32(gap).view(np.int32))
        if np.int32(widest).view(np.float32) <= goal:
            break
        b = int(best) & (_PAIR_SET - 1)
        second, i, j = W.distances[_distances(M, W, size, b) :], W.member[a], W.member[b]
        ceiling, floor = _knots(P, i, W.beta[a])[1], _knots(P, j, W.beta[b])[0]
        above, below = ceiling - W.beta[a], W.beta[b] - floor
        exact = min((top - down[b] + g[b]) / (2.0 * first[b]), above, below)
        W.beta[a] = ceiling if exact == above else W.beta[a] + exact
        W.beta[b] = floor if exact == below else W.beta[b] - exact
        up[a], down[a] = _aims(W.beta[a], P.low[i], P.mid[i], P.high[i])
        up[b], down[b] = _aims(W.beta[b], P.low[j], P.mid[j], P.high[j])
        step = np.float32(exact)
        work += 60 + 0.25 * size
    count = 0
    for a in range(size):
        count = _note(P, count, W.member[a], W.beta[a])
    _apply(M, P, count)
    return work + 0.4 * count * len(P.g)


@inner
def _sweeps(M: Matrix, P: Points, free: int, goal: float, budget: float) -> float:
    """Coordinate steps, with Σβ = 0 held by an augmented Lagrangian. Returns the work done."""
    beta, g, up, down, n = P.beta, P.g, P.up, P.down, len(P.g)
    total, b, work = 0.0, 0.0, 0.0
    for i in range(n):
        total += beta[i]
    while work <= budget:
        penalty, worst = 1.0 / (free + 1), 0.0
        for i in range(n):
            score = g[i] + b + penalty * total
            rise, fall = up[i] - score, score - down[i]
            if max(rise, fall) > goal / 4:
                worst = max(worst, rise, fall)
                floor, ceiling = _knots(P, i, beta[i])
                free -= up[i] == down[i]
                step = (rise if rise > fall else -fall) / (1 + penalty)
                _note(P, 0, i, min(max(beta[i] + step, floor), ceiling))
                free += up[i] == down[i]
                total += P.moves[0]
                _add_column(M, g, i, P.moves[0])
                work += 10 + 0.6 * (M.starts[i + 1] - M.starts[i])
        b += penalty * total
        work += n
        if worst < goal / 2 and abs(penalty * total) < goal / 16:
            break
    _balance(M, P, free)
    return work


@inner
def _flush(B: Tableau) -> None:
    """Subtract the pending pivots from the triangle, a panel of rows at a time."""
    size, words, at, one = B.counts[_SIZE], B.words, B.words.ctypes.data, B.numbers.ctypes.data
    words[0], words[1], words[4], words[5] = 78, 84, B.counts[_PENDING], B.T.shape[1]  # "N", "T"
    for start in range(0, size * (B.counts[_PENDING] > 0), _PANEL):
        words[2] = min(start + _PANEL, size)
        words[3] = words[2] - start
        _dgemm(
            at, at + 4, at + 8, at + 12, at + 16, one + 16, B.U.ctypes.data, at + 20,
            B.V[0, start:].ctypes.data, at + 20, one, B.T[start].ctypes.data, at + 20,
        )  # fmt: skip
    B.counts[_PENDING] = 0


@inner
def _fetch(B: Tableau, a: int) -> None:
    """Put the tableau's column a in `column`."""
    size, column, T, U, V = B.counts[_SIZE], B.column, B.T, B.U, B.V
    row, below, rest = T[a], T[a:], column[a:]
    for k in range(a):
        column[k] = row[k]
    for k in range(size - a):
        rest[k] = below[k, a]
    whole = B.counts[_PENDING] // 4 * 4
    for j in range(0, whole, 4):
        p, q, r, s = U[j], U[j + 1], U[j + 2], U[j + 3]
        vp, vq, vr, vs = V[j, a], V[j + 1, a], V[j + 2, a], V[j + 3, a]
        for k in range(size):
            column[k] -= vp * p[k] + vq * q[k] + vr * r[k] + vs * s[k]
    for j in range(whole, B.counts[_PENDING]):
        p, vp = U[j], V[j, a]
        for k in range(size):
            column[k] -= vp * p[k]


@inner
def _pivot(B: Tableau, a: int) -> None:
    """Sweep place a in or out, given its column. Its old entries are cleared, not cancelled."""
    size, pending, column = B.counts[_SIZE], B.counts[_PENDING], B.column
    row, below, u, v, inverse = B.T[a], B.T[a:], B.U[pending], B.V[pending], 1 / column[a]
    for k in range(a):
        row[k] = 0.0
    for k in range(size - a):
        below[k, a] = 0.0
    for j in range(pending):
        B.U[j, a] = B.V[j, a] = 0.0
    B.swept[a] = 1 - B.swept[a]
    column[a], B.diagonal[a] = 1 - 2 * B.swept[a], 0.0
    B.counts[_SWEPT] -= int(column[a])
    for k in range(size):
        u[k], v[k] = column[k], column[k] * inverse
        B.diagonal[k] -= column[k] * column[k] * inverse
    B.counts[_PENDING] += 1
    if pending + 1 == _DELAYED:
        _flush(B)


@inner
def _join(M: Matrix, B: Tableau, count: int) -> None:
    """Add the rows of the `count` members after the last."""
    _flush(B)
    size, words, at, one = B.counts[_SIZE], B.words, B.words.ctypes.data, B.numbers.ctypes.data
    member, swept = B.member, B.swept
    for k in range(size + count if M.factored else 0):
        for a in range(max(size, k), size + count):
            B.T[a, k] = _dot(M.K[member[k]], M.K[member[a]])
    for j in range(count):
        K, row, held = M.K[member[size + j]], B.T[size + j], B.A[j]
        for k in range(0 if M.factored else size + j + 1):
            row[k] = K[member[k]]
        row[0] = 1.0
        for k in range(size):
            held[k] = row[k] * swept[k]
    depth = 2 if B.counts[_SWEPT] == 1 and swept[1] else size
    words[0], words[1], words[2], words[3], words[5] = 76, 85, size, count, B.T.shape[1]  # "L", "U"
    if depth == size:
        _dsymm(
            at, at + 4, at + 8, at + 12, one, B.T.ctypes.data, at + 20, B.A.ctypes.data, at + 20,
            one + 8, B.Z.ctypes.data, at + 20,
        )  # fmt: skip
    else:  # a new tableau: only two columns count
        for k in range(size):
            first, second = B.T[k, 0], B.T[max(k, 1), min(k, 1)]
            for j in range(count):
                B.Z[j, k] = first + second * B.A[j, 1]
    words[0], words[1], words[2] = 84, 78, depth
    _dgemm(
        at, at + 4, at + 12, at + 12, at + 8, one, B.A.ctypes.data, at + 20, B.Z.ctypes.data,
        at + 20, one, B.T[size, size:].ctypes.data, at + 20,
    )  # fmt: skip
    for j in range(count):
        row, held, Z = B.T[size + j], B.A[j], B.Z[j]
        for k in range(size):
            row[k] -= held[k] + Z[k]
        B.diagonal[size + j], swept[size + j] = row[size + j], 0.0
        B.place[member[size + j]] = size + j
    B.counts[_SIZE] += count


@inner
def _restart(M: Matrix, P: Points, B: Tableau) -> None:
    """A tableau of b and one point, a free one if there is one."""
    best = 0
    for i in range(len(P.g)):
        B.place[i] = 0
        best = max(best, _key(1.0 if P.up[i] == P.down[i] else 0.5 * P.chosen[i], i))
    i = best & 65535
    B.member[0], B.member[1], B.place[i], B.swept[0], B.swept[1] = i, i, 1, 1.0, 1.0
    B.T[0, 0], B.T[1, 0], B.T[1, 1] = M.diagonal[i], -1.0, 0.0
    B.diagonal[0], B.diagonal[1] = M.diagonal[i], 0.0
    B.counts[_SIZE], B.counts[_SWEPT], B.counts[_PENDING] = 2, 1, 0


@inner
def _shrink(P: Points, B: Tableau) -> None:
    """Drop the members that are neither swept, free nor chosen."""
    _flush(B)
    size, kept = 1, P.moved
    kept[0] = 0
    for a in range(1, B.counts[_SIZE]):
        i = B.member[a]
        B.place[i] = 0
        if B.swept[a] or P.chosen[i] or P.up[i] == P.down[i]:
            kept[size], B.place[i], B.member[size] = a, size, i
            B.swept[size], B.diagonal[size] = B.swept[a], B.diagonal[a]
            old, new = B.T[a], B.T[size]
            size += 1
            for k in range(size):
                new[k] = old[kept[k]]
    B.counts[_SIZE] = size


@inner
def _settle(P: Points, B: Tableau, a: int, beta: float) -> None:
    i = B.member[a]
    B.beta[a] = beta
    B.up[a], B.down[a] = _aims(beta, P.low[i], P.mid[i], P.high[i])
    B.floor[a], B.ceiling[a] = _knots(P, i, beta)


@inner
def _hold(P: Points, B: Tableau, a: int, aim: float) -> None:
    """Confine a swept point to the stretch between knots where its score is `aim`."""
    i = B.member[a]
    B.up[a] = B.down[a] = aim
    B.floor[a], B.ceiling[a] = (P.low[i], P.mid[i]) if aim > 0 else (P.mid[i], P.high[i])


@inner
def _prepare(M: Matrix, P: Points, B: Tableau, free: int, extra: int, goal: float) -> None:
    """Bring the tableau to the present β: free points are swept, and likely ones are members."""
    n = len(P.g)
    _choose(P, P.guide, extra, False)
    stale = 0
    for a in range(1, B.counts[_SIZE]):
        stale += B.swept[a] > 0 and P.up[B.member[a]] != P.down[B.member[a]]
    if 3 * stale > 2 * B.counts[_SWEPT] or B.counts[_SIZE] == 0:
        _restart(M, P, B)
    for a in range(1, B.counts[_SIZE]):
        if B.swept[a] and P.up[B.member[a]] != P.down[B.member[a]] and B.counts[_SWEPT] > 1:
            _fetch(B, a)
            _pivot(B, a)
    if B.counts[_SIZE] > free + 4 * extra:
        _shrink(P, B)
    # Joining costs a pass over the tableau, so it waits for a point that needs it.
    urgent = 0
    for i in range(n):
        breaks = max(P.up[i] - P.guide[i], P.guide[i] - P.down[i]) > 0.4 * goal
        urgent += (B.place[i] == 0) & (breaks | (P.up[i] == P.down[i]))
    count = 0
    for i in range(n if urgent else 0):
        fits = B.counts[_SIZE] + count < len(B.T)
        if fits and not B.place[i] and (P.chosen[i] or P.up[i] == P.down[i]):
            B.member[B.counts[_SIZE] + count] = i
            count += 1
        if count == _JOINING or (count and i == n - 1):
            _join(M, B, count)
            count = 0

    size = B.counts[_SIZE]
    B.beta[0], B.g[0], B.floor[0], B.ceiling[0] = 0.0, 0.0, -_FAR, _FAR
    B.up[0] = B.down[0] = 0.0
    for a in range(1, size):
        _settle(P, B, a, P.beta[B.member[a]])
        B.g[a] = P.g[B.member[a]]
        if B.swept[a]:
            rises = abs(B.up[a] - B.g[a]) < abs(B.down[a] - B.g[a])
            _hold(P, B, a, B.up[a] if rises else B.down[a])
    while True:  # the largest pivot first, for stability
        best = 0
        for a in range(size):
            loose = B.swept[a] == 0 and B.up[a] == B.down[a] and B.diagonal[a] > 1e-7 * M.spread
            best = max(best, _key(B.diagonal[a] if loose else 0.0, a))
        if best < 65536:
            break
        _fetch(B, best & 65535)
        _pivot(B, best & 65535)


@inner
def _advance(B: Tableau, effect: np.ndarray, sign: float, most: float) -> tuple[float, int]:
    """Move by sign·effect, `most` times or until a swept point, which is returned, hits a knot."""
    size, beta, swept = B.counts[_SIZE], B.beta, B.swept
    best = 0
    for a in range(size):
        rate = -sign * effect[a] * swept[a]
        room = B.ceiling[a] - beta[a] if rate > 0 else beta[a] - B.floor[a]
        best = max(best, _key(max(abs(rate) - 1e-11 / most, 0.0) / max(room, 1e-100), a))
    blocker = best & 65535
    rate = -sign * effect[blocker]
    knot = B.ceiling[blocker] if rate > 0 else B.floor[blocker]
    blocked = best >= 65536 and abs(knot - beta[blocker]) < most * abs(rate)
    step = max((knot - beta[blocker]) / rate, 0.0) if blocked else most
    for a in range(size):
        change = step * sign * effect[a]
        beta[a] = min(max(beta[a] - change * swept[a], B.floor[a]), B.ceiling[a])
        B.g[a] += change * (1 - swept[a])
    if blocked:
        beta[blocker] = knot
    return step, blocker if blocked else 0


@inner
def _newton(P: Points, B: Tableau) -> None:
    """Bring every swept point to the margin, releasing those that hit a knot on the way."""
    size, cause, effect = B.counts[_SIZE], B.cause, B.effect
    words, at, one = B.words, B.words.ctypes.data, B.numbers.ctypes.data
    for a in range(size):
        cause[a] = B.up[a] - B.g[a] if B.swept[a] else 0.0
    words[0], words[1], words[2], words[5] = 85, size, 1, B.T.shape[1]
    _dsymv(
        at, at + 4, one, B.T.ctypes.data, at + 20, cause.ctypes.data, at + 8, one + 8,
        effect.ctypes.data, at + 8,
    )  # fmt: skip
    for j in range(B.counts[_PENDING]):
        u, v, share = B.U[j], B.V[j], 0.0
        for a in range(size):
            share += v[a] * cause[a]
        for a in range(size):
            effect[a] -= share * u[a]
    left = 1.0
    while left > 0:
        for a in range(1, size * (B.counts[_SWEPT] == 1)):
            effect[a] *= 1 - B.swept[a]  # Σβ = 0 fixes a lone swept point
        step, a = _advance(B, effect, 1.0, left)
        left -= step
        for k in range(size):
            B.g[k] += step * cause[k] * B.swept[k]
        if a == 0:
            break
        _fetch(B, a)
        share = effect[a] / B.column[a]
        for k in range(size):
            effect[k] -= share * B.column[k]
        effect[a] = cause[a] - share
        _settle(P, B, a, B.beta[a])
        _pivot(B, a)


@inner
def _pivots(M: Matrix, P: Points, B: Tableau, free: int, extra: int, goal: float) -> None:
    """One round of the active-set method, on the free points and `extra` more on each side."""
    _prepare(M, P, B, free, extra, goal)
    _newton(P, B)
    size, beta, g, up, down, steps = B.counts[_SIZE], B.beta, B.g, B.up, B.down, 0
    while steps < 20 * size:
        best = 0
        for a in range(size):
            rise, fall = up[a] - g[a], g[a] - down[a]
            gap = max(rise, fall) * (1 - B.swept[a])
            room = B.ceiling[a] - beta[a] if rise > fall else beta[a] - B.floor[a]
            gain = gap * min(gap / max(B.diagonal[a], 1e-30), room)
            best = max(best, _key(gain if gap > 0.4 * goal else 0.0, a))
        if best < 65536:
            break
        a = best & 65535
        sign = 1.0 if up[a] - g[a] > g[a] - down[a] else -1.0
        aim = up[a] if sign > 0 else down[a]
        knot = B.ceiling[a] if sign > 0 else B.floor[a]
        while True:  # until point a reaches the margin or its next knot
            steps += 1
            _fetch(B, a)
            room, curvature = abs(knot - beta[a]), B.column[a]
            reach = max(sign * (aim - g[a]), 0.0) / max(curvature, 1e-30)
            step, blocker = _advance(B, B.column, sign, max(min(room, reach), 1e-100))
            at_knot = blocker == 0 and room <= reach
            _settle(P, B, a, knot if at_knot or step >= room else beta[a] + sign * step)
            if at_knot:
                break
            joins = blocker == 0 or B.counts[_SWEPT] == 1  # a lone swept point cannot leave first
            if joins:
                B.column[a] = max(curvature, 1e-14 * M.diagonal[B.member[a]])
                _pivot(B, a)
                _hold(P, B, a, aim)
            if blocker:
                _fetch(B, blocker)
                _settle(P, B, blocker, beta[blocker])
                _pivot(B, blocker)
            if joins:
                if blocker:
                    _newton(P, B)
                break
    count = 0
    for a in range(1, size):
        count = _note(P, count, B.member[a], beta[a])
    _apply(M, P, count)
    # Where the tableau's scores and the true ones part, rounding has spoilt it.
    least, most = _FAR, -_FAR
    for a in range(1, size):
        error = P.g[B.member[a]] - g[a]
        least, most = min(least, error), max(most, error)
    if most - least > goal / 4:
        B.counts[_SIZE] = 0
    _balance(M, P, min(size, 4))


@inner
def _predict(M: Matrix, P: Points, plan: Plan, p: int) -> bool:
    """Start from earlier solutions. False if the last stands: no bound that it touches moved."""
    last, older = plan.saved[plan.source[p]], plan.saved[plan.older[p]]
    beta, g, up, down = last[0], last[1], last[2], last[3]
    low, mid, high, n = P.low, P.mid, P.high, len(P.g)
    changed = 0
    for i in range(n):
        P.up[i], P.down[i] = _aims(beta[i], low[i], mid[i], high[i])
        inside = low[i] <= beta[i] <= high[i]
        changed += (P.up[i] != up[i]) | (P.down[i] != down[i]) | (not inside)
    t = plan.stretch[p] if changed else 0.0
    for i in range(n):
        P.beta[i] = beta[i] + t * (beta[i] - older[0, i])
    largest = 0.0
    for i in range(n):
        P.g[i] = P.guide[i] = g[i] + t * (g[i] - older[1, i])
        largest = max(largest, abs(P.beta[i]))
    error = plan.error[plan.source[p], 0]
    growth = t * plan.error[plan.source[p], 1] + 1e-15 * (1 + largest * np.sqrt(n))
    plan.error[plan.store[p], 0], plan.error[plan.store[p], 1] = error + growth, growth
    if not changed:
        return False

    # A point at a knot stays with it, and a free one stays between its two.
    wanted = P.spare
    for i in range(n):
        floor = high[i] if up[i] < -1 else mid[i] if up[i] < 0 else low[i]
        ceiling = low[i] if down[i] > 1 else mid[i] if down[i] > 0 else high[i]
        wanted[i] = min(max(P.beta[i], floor), ceiling)
    for i in range(n):
        same = abs(wanted[i] - P.beta[i]) <= 1e-15 * (1 + t) * (high[i] - low[i])
        P.beta[i] = wanted[i] if same else P.beta[i]
    if error + growth > _DRIFT:
        plan.error[plan.store[p], 0], plan.error[plan.store[p], 1] = 0.0, error
        for i in range(n):
            P.beta[i] = P.g[i] = 0.0
    for i in range(n):
        P.up[i], P.down[i] = _aims(wanted[i], low[i], mid[i], high[i])
    count = 0
    for i in range(n):
        if wanted[i] != P.beta[i]:
            count = _note(P, count, i, wanted[i])
    _apply(M, P, count)
    return True


@inner
def _keep(M: Matrix, P: Points, chain: Chain, p: int, out: Solved) -> None:
    slot = chain.slots[p]
    out.b[slot] = P.g[0]
    for i in range(len(P.g)):
        out.b[slot] -= P.beta[i] * (_dot(M.K[0], M.K[i]) if M.factored else M.K[0, i])
    for row in range(len(M.y)):
        i = M.point[row]
        own, other = (P.high[i], -P.low[i]) if M.y[row] > 0 else (-P.low[i], P.high[i])
        out.alpha[slot, row] = max(min(own, other + M.y[row] * P.beta[i]), 0.0)


@inner
def _costs(M: Matrix, P: Points, B: Tableau, free: int, goal: float) -> tuple[float, float, int]:
    """Rough nanoseconds for a round of pivots, and for updating the tableau before it.

    Also returns how many points at a knot break the optimality conditions.
    """
    n, stale, wrong = len(P.g), free, 0
    for a in range(1, B.counts[_SIZE]):
        if B.swept[a]:
            stale += -1 if P.up[B.member[a]] == P.down[B.member[a]] else 1
    for i in range(n):
        wrong += (P.up[i] != P.down[i]) & (max(P.up[i] - P.g[i], P.g[i] - P.down[i]) > goal)
    size = 1.2 * free + 50
    pivot = 1500 + 8 * size + 0.015 * size**2
    column = len(M.values) / n if len(M.starts) else 0.3 * n
    usual = (10 + free / 20 + 2 * wrong) * pivot + free * column
    return usual, 0.7 * min(stale, free) * pivot, wrong


@inner
def _solve(M: Matrix, P: Points, W: Pairs, B: Tableau, ledger: np.ndarray, goal: float) -> float:
    """Rounds until the violation, which is returned, meets the goal.

    Pairs or sweeps run until they have cost as much as pivots would. The ledger holds what they
    overspent on earlier problems, and how much work must pass before they are tried again.
    """
    violation, free = _measure(P)
    spent, pivoting = 0.0, False
    for turn in range(_MOST_ROUNDS):
        if violation <= goal:
            break
        usual, entry_cost, wrong = _costs(M, P, B, free, goal)
        budget = usual + entry_cost - ledger[_DEBT] - spent
        if turn == 0:
            pivoting = M.factored or ledger[_WAIT] > budget
        if not pivoting and budget <= 0:
            pivoting, ledger[_WAIT], ledger[_DEBT] = True, 4 * spent, 0.0
        if pivoting:
            for i in range(len(P.g) if turn else 0):
                P.guide[i] = P.g[i]
            ledger[_WAIT] -= usual
            extra = 10 + free // 32 + (wrong // 8 if M.factored else turn // 4)
            _pivots(M, P, B, free, min(extra, _MOST_EXTRA), goal)
        elif len(M.starts):
            spent += _sweeps(M, P, free, goal, budget)
        else:
            wanted = 48 + int(0.8 * free + 0.1 * wrong)
            spent += _pairs(M, P, W, wanted, max(0.7 * goal, violation / 10), budget)
        violation, free = _measure(P)
        if violation <= goal and not pivoting:
            ledger[_DEBT] = max(ledger[_DEBT] + spent - usual, 0.0)
    # The loops assume that there is no NaN, so only its bits would show one.
    broken = np.float64(_dot(P.g, P.g)).view(np.int64) >> 52 & 2047 == 2047
    return _FAR if broken else max(violation, 0.0)


@entry
def _follow(
    M: Matrix, P: Points, W: Pairs, B: Tableau, plan: Plan, chain: Chain, out: Solved
) -> None:
    n, bounds = len(P.g), plan.bounds
    for p in range(len(chain.C)):
        C, extra = chain.C[p], chain.extra[p]
        for i in range(n):
            P.high[i] = C * (bounds[0, i] + extra * bounds[1, i])
        for i in range(n):
            P.low[i] = -C * (bounds[2, i] + extra * bounds[3, i])
        for i in range(n):
            P.mid[i] = P.high[i] + P.low[i]
        # Where the objective is nearly linear, the violation is also its relative error.
        goal = min(max(0.03 * C * M.spread, TOLERANCE / 10), 0.95 * TOLERANCE)
        if _predict(M, P, plan, p):
            _balance(M, P, _measure(P)[1] if len(M.starts) else min(n, 8))
        out.violation[p] = _solve(M, P, W, B, plan.ledger, goal)

        saved, bits = plan.saved[plan.store[p]], out.accepted[p]
        for k, values in enumerate((P.beta, P.g, P.up, P.down)):
            row = saved[k]
            for i in range(n):
                row[i] = values[i]
        for j in range(len(chain.watched)):
            place = chain.places[j]
            bits[place >> 3] |= (P.g[M.point[chain.watched[j]]] > 0) << (7 - (place & 7))
        if chain.slots[p] >= 0:
            _keep(M, P, chain, p, out)


def follow_dual(M: Matrix, chain: Chain, bits: int, spare: list[np.ndarray]) -> Solved:
    """Problems of one C must be adjacent. `spare` keeps large arrays, which are slow to map."""
    out, (n, rank) = Solved.blank(chain, bits, 0), M.K.shape
    places, pair_set = (rank + 8 * _MOST_EXTRA, 0) if M.factored else (n + 1, _PAIR_SET)
    with workspace(n, places, pair_set, _DELAYED, _JOINING, spare) as (points, pairs, tableau):
        _follow(M, points, pairs, tableau, make_plan(M, chain), chain, out)
    return out
