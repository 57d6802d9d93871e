"""Coordinate steps: for a kernel near the identity."""

from steadfair.svm.loops import inner
from steadfair.svm.matrix import Matrix, add_column
from steadfair.svm.points import Points, balance, knots, note


@inner
def _room(P: Points, i: int, sign: float) -> float:
    floor, ceiling = knots(P, i, P.beta[i])
    return float(ceiling - P.beta[i] if sign > 0 else P.beta[i] - floor)


@inner
def run_sweeps(M: Matrix, P: Points, free: int, goal: float, budget: float) -> float:
    """One round, with Σβ = 0 held by an augmented Lagrangian. Returns the work done."""
    beta, g, up, down, n = P.beta, P.g, P.up, P.down, len(P.g)
    total, b, work, worst, over = 0.0, 0.0, 0.0, 0.0, 1.0
    for i in range(n):
        total += beta[i]
    while work <= budget:
        # The worst points go first, and the overshoot grows while the round lasts.
        penalty, least, worst = 1.0 / (free + 1), max(0.4 * goal, 0.15 * worst), 0.0
        shift = b + penalty * total
        for i in range(n):
            rise, fall = up[i] - g[i] - shift, g[i] + shift - down[i]
            gap = max(rise, fall)
            worst = max(worst, gap)
            if gap <= least:
                continue
            # Near points undo each other's steps, so one of them may step the other way at once.
            sign, partner, step = 1.0 if rise > fall else -1.0, i, gap / (1 + penalty)
            most = 4 * gap * step  # a pair costs two columns, and must gain more than double
            for j in M.near[M.near_starts[i] : M.near_starts[i + 1]]:
                both = max(gap + (g[j] + shift - down[j] if sign > 0 else up[j] - g[j] - shift), 0)
                length = min(both / max(2 - 2 * M.K[i, j], 1e-12), _room(P, j, -sign))
                if j != i and both * length > most:
                    partner, step, most = j, length, both * length
            step = sign * min(over * step, _room(P, i, sign))
            if partner != i:
                step = sign * min(abs(step), _room(P, partner, -sign))
            for k in range(1 + (partner != i)):
                j = partner if k else i
                free -= up[j] == down[j]
                note(P, 0, j, beta[j] + (-step if k else step))
                free += up[j] == down[j]
                total += P.moves[0]
                shift += penalty * P.moves[0]
                add_column(M, g, j, P.moves[0])
                work += 20 + 3 * (M.starts[j + 1] - M.starts[j])
        b, work, over = shift, work + n, min(over + 0.02, 1.4)
        if worst < 0.45 * goal and abs(penalty * total) < goal / 32:
            break
    # Enough points share the rest of the sum that no score moves far.
    balance(M, P, min(free, 1 + int(min(32 * abs(total) / goal, n))))
    return work
