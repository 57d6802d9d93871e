"""Chains of SVMs on a kernel matrix, solved in the dual.

After its warm start, a problem gets rounds of pairs, sweeps or pivots, until its violation,
measured on all points in double precision, is small enough. The choice among them rests on counted
work, never on a clock.
"""

from functools import lru_cache, partial

import numpy as np

from steadfair.svm.chain import TOLERANCE, Chain, Solved
from steadfair.svm.loops import FAR, dot, entry, has_nan, inner
from steadfair.svm.matrix import Matrix
from steadfair.svm.pairs import Pairs, run_pairs
from steadfair.svm.pivots import run_pivots
from steadfair.svm.points import Points, balance, measure
from steadfair.svm.starts import Starts, plan_starts, predict
from steadfair.svm.sweeps import run_sweeps
from steadfair.svm.tableau import SIZE, Tableau

_MOST_EXTRA = 128  # points at a knot that join the tableau in a round, on each side
_MOST_ROUNDS = 1000
_SLIGHT = 0.01  # up to this extra weight, the solution without any is the best start
_MOST_FOLDS = 10  # whose solutions without a boost are kept
_MOST_SHARED = 300_000  # values of C × points, for each of them
_DEBT, _WAIT = range(2)


@inner
def _keep(M: Matrix, P: Points, chain: Chain, p: int, out: Solved) -> None:
    slot = chain.slots[p]
    out.b[slot] = P.g[0]
    for i in range(len(P.g)):
        out.b[slot] -= P.beta[i] * (dot(M.K[0], M.K[i]) if M.factored else M.K[0, i])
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
    for a in range(1, B.counts[SIZE]):
        if B.swept[a]:
            stale += -1 if P.up[B.member[a]] == P.down[B.member[a]] else 1
    for i in range(n):
        wrong += (P.up[i] != P.down[i]) & (max(P.up[i] - P.g[i], P.g[i] - P.down[i]) > goal)
    size = 1.2 * free + 50
    each = 1500 + 8 * size + 0.015 * size**2
    column = 2 * len(M.blocks) / n if len(M.starts) else 0.3 * n
    usual = (10 + free / 20 + 2 * wrong) * each + free * column
    return usual, 0.7 * min(stale, free) * each, wrong


@inner
def _solve(M: Matrix, P: Points, W: Pairs, B: Tableau, ledger: np.ndarray, goal: float) -> float:
    """Rounds until the violation, which is returned, meets the goal.

    Pairs or sweeps run until they have cost as much as pivots would. The ledger holds what they
    overspent on earlier problems, and how much work must pass before they are tried again.
    """
    violation, free = measure(P)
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
            run_pivots(M, P, B, free, min(extra, _MOST_EXTRA), goal)
        elif not len(M.distances):
            spent += run_sweeps(M, P, free, goal, budget)
        else:
            wanted = 48 + int(0.6 * free + 0.1 * wrong)
            spent += run_pairs(M, P, W, wanted, max(0.85 * goal, violation / 40), budget)
        violation, free = measure(P)
        if violation <= goal and not pivoting:
            ledger[_DEBT] = max(ledger[_DEBT] + spent - usual, 0.0)
    return FAR if has_nan(P.g) else max(violation, 0.0)


@entry
def _follow(
    M: Matrix,
    P: Points,
    W: Pairs,
    B: Tableau,
    starts: Starts,
    chain: Chain,
    out: Solved,
    ledger: np.ndarray,
) -> None:
    n, bounds = len(P.g), starts.bounds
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
        if predict(M, P, starts, p):
            balance(M, P, min(n, 8))
        out.violation[p] = _solve(M, P, W, B, ledger, goal)

        saved, bits = starts.saved[starts.store[p]], out.accepted[p]
        for k, values in enumerate((P.beta, P.g, P.up, P.down)):
            row = saved[k]
            for i in range(n):
                row[i] = values[i]
        for j in range(len(chain.watched)):
            place = chain.places[j]
            bits[place >> 3] |= (P.g[M.point[chain.watched[j]]] > 0) << (7 - (place & 7))
        if chain.slots[p] >= 0:
            _keep(M, P, chain, p, out)


class Dual:
    """Solves chains on one matrix. Problems of one C must be adjacent."""

    def __init__(self, matrix: Matrix) -> None:
        self.matrix = matrix
        self._unboosted = lru_cache(_MOST_FOLDS)(partial(_unboosted, matrix))

    def follow(self, chain: Chain, bits: int) -> Solved:
        fresh = np.diff(chain.C, prepend=0) != 0
        few = fresh.sum() * len(self.matrix.K) <= _MOST_SHARED
        shared = None
        if few and chain.extra[fresh].max() <= _SLIGHT:
            shared = self._unboosted(chain.base.tobytes(), chain.C[fresh].tobytes())
        return _run(self.matrix, chain, plan_starts(self.matrix, chain, shared), bits)


def _unboosted(M: Matrix, base: bytes, values: bytes) -> Starts:
    """The solutions without a boost, from which every boost of a fold can start."""
    weights, C, none = np.frombuffer(base).copy(), np.frombuffer(values).copy(), np.zeros(0, int)
    chain = Chain(weights, 0 * weights, C, 0 * C, none, none, np.full(len(C), -1))
    starts = plan_starts(M, chain, None, len(C))
    _run(M, chain, starts, 0)
    return starts


def _run(M: Matrix, chain: Chain, starts: Starts, bits: int) -> Solved:
    out, (n, rank) = Solved.blank(chain, bits, 0), M.K.shape
    places = rank + 8 * _MOST_EXTRA if M.factored else n + 1
    work = Points.blank(n, max(n, places)), Pairs.blank(M), Tableau.blank(n, places)
    _follow(M, *work, starts, chain, out, np.zeros(2))
    return out
