"""An active-set method on the tableau: for problems that pairs and sweeps find slow."""

import numpy as np

from steadfair.svm.loops import FAR, INDEX, inner, key
from steadfair.svm.matrix import Matrix
from steadfair.svm.points import Points, aims, apply, balance, choose, knots, note
from steadfair.svm.tableau import (
    JOINING,
    SIZE,
    SWEPT,
    Tableau,
    fetch,
    join,
    multiply,
    pivot,
    restart,
    shrink,
)


@inner
def _settle(P: Points, B: Tableau, a: int, beta: float) -> None:
    i = B.member[a]
    B.beta[a] = beta
    B.up[a], B.down[a] = aims(beta, P.low[i], P.mid[i], P.high[i])
    B.floor[a], B.ceiling[a] = knots(P, i, beta)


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
    choose(P, P.guide, extra, False)
    stale = 0
    for a in range(1, B.counts[SIZE]):
        stale += B.swept[a] > 0 and P.up[B.member[a]] != P.down[B.member[a]]
    if 3 * stale > 2 * B.counts[SWEPT] or B.counts[SIZE] == 0:
        restart(M, P, B)
    for a in range(1, B.counts[SIZE]):
        if B.swept[a] and P.up[B.member[a]] != P.down[B.member[a]] and B.counts[SWEPT] > 1:
            fetch(B, a)
            pivot(B, a)
    if B.counts[SIZE] > free + 4 * extra:
        shrink(P, B)
    # Joining costs a pass over the tableau, so it waits for a point that needs it.
    urgent = 0
    for i in range(n):
        breaks = max(P.up[i] - P.guide[i], P.guide[i] - P.down[i]) > 0.4 * goal
        urgent += (B.place[i] == 0) & (breaks | (P.up[i] == P.down[i]))
    count = 0
    for i in range(n if urgent else 0):
        fits = B.counts[SIZE] + count < len(B.T)
        if fits and not B.place[i] and (P.chosen[i] or P.up[i] == P.down[i]):
            B.member[B.counts[SIZE] + count] = i
            count += 1
        if count == JOINING or (count and i == n - 1):
            join(M, B, count)
            count = 0

    size = B.counts[SIZE]
    B.beta[0], B.g[0], B.floor[0], B.ceiling[0] = 0.0, 0.0, -FAR, FAR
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
            best = max(best, key(B.diagonal[a] if loose else 0.0, a))
        if best <= INDEX:
            break
        fetch(B, best & INDEX)
        pivot(B, best & INDEX)


@inner
def _advance(B: Tableau, effect: np.ndarray, sign: float, most: float) -> tuple[float, int]:
    """Move by sign·effect, `most` times or until a swept point, which is returned, hits a knot."""
    size, beta, swept = B.counts[SIZE], B.beta, B.swept
    best = 0
    for a in range(size):
        rate = -sign * effect[a] * swept[a]
        room = B.ceiling[a] - beta[a] if rate > 0 else beta[a] - B.floor[a]
        best = max(best, key(max(abs(rate) - 1e-11 / most, 0.0) / max(room, 1e-100), a))
    blocker = best & INDEX
    rate = -sign * effect[blocker]
    knot = B.ceiling[blocker] if rate > 0 else B.floor[blocker]
    blocked = best > INDEX and abs(knot - beta[blocker]) < most * abs(rate)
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
    size, cause, effect = B.counts[SIZE], B.cause, B.effect
    for a in range(size):
        cause[a] = B.up[a] - B.g[a] if B.swept[a] else 0.0
    multiply(B)
    left = 1.0
    while left > 0:
        for a in range(1, size * (B.counts[SWEPT] == 1)):
            effect[a] *= 1 - B.swept[a]  # Σβ = 0 fixes a lone swept point
        step, a = _advance(B, effect, 1.0, left)
        left -= step
        for k in range(size):
            B.g[k] += step * cause[k] * B.swept[k]
        if a == 0:
            break
        fetch(B, a)
        share = effect[a] / B.column[a]
        for k in range(size):
            effect[k] -= share * B.column[k]
        effect[a] = cause[a] - share
        _settle(P, B, a, B.beta[a])
        pivot(B, a)


@inner
def run_pivots(M: Matrix, P: Points, B: Tableau, free: int, extra: int, goal: float) -> None:
    """One round of the active-set method, on the free points and `extra` more on each side."""
    _prepare(M, P, B, free, extra, goal)
    _newton(P, B)
    size, beta, g, up, down, steps = B.counts[SIZE], B.beta, B.g, B.up, B.down, 0
    while steps < 20 * size:
        best = 0
        for a in range(size):
            rise, fall = up[a] - g[a], g[a] - down[a]
            gap = max(rise, fall) * (1 - B.swept[a])
            room = B.ceiling[a] - beta[a] if rise > fall else beta[a] - B.floor[a]
            gain = gap * min(gap / max(B.diagonal[a], 1e-30), room)
            best = max(best, key(gain if gap > 0.4 * goal else 0.0, a))
        if best <= INDEX:
            break
        a = best & INDEX
        sign = 1.0 if up[a] - g[a] > g[a] - down[a] else -1.0
        aim = up[a] if sign > 0 else down[a]
        knot = B.ceiling[a] if sign > 0 else B.floor[a]
        while True:  # until point a reaches the margin or its next knot
            steps += 1
            fetch(B, a)
            room, curvature = abs(knot - beta[a]), B.column[a]
            reach = max(sign * (aim - g[a]), 0.0) / max(curvature, 1e-30)
            step, blocker = _advance(B, B.column, sign, max(min(room, reach), 1e-100))
            at_knot = blocker == 0 and room <= reach
            _settle(P, B, a, knot if at_knot or step >= room else beta[a] + sign * step)
            if at_knot:
                break
            joins = blocker == 0 or B.counts[SWEPT] == 1  # a lone swept point cannot leave first
            if joins:
                B.column[a] = max(curvature, 1e-14 * M.diagonal[B.member[a]])
                pivot(B, a)
                _hold(P, B, a, aim)
            if blocker:
                fetch(B, blocker)
                _settle(P, B, blocker, beta[blocker])
                pivot(B, blocker)
            if joins:
                if blocker:
                    _newton(P, B)
                break
    count = 0
    for a in range(1, size):
        count = note(P, count, B.member[a], beta[a])
    apply(M, P, count)
    # Where the tableau's scores and the true ones part, rounding has spoilt it.
    least, most = FAR, -FAR
    for a in range(1, size):
        error = P.g[B.member[a]] - g[a]
        least, most = min(least, error), max(most, error)
    if most - least > goal / 4:
        B.counts[SIZE] = 0
    balance(M, P, min(size, 4))
