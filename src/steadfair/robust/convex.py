"""The thesis's convex relaxations for linear models, `hinge` and `linear`, in cvxpy."""

import cvxpy as cp
import numpy as np
from scipy import sparse

from steadfair.core.errors import InputError
from steadfair.core.scorers import Linear
from steadfair.robust.problem import Fit, Problem, Settings
from steadfair.robust.search import search_multipliers


def mean_score_term(problem: Problem, pull: np.ndarray) -> np.ndarray:
    """The vector c for which −c·w is the `linear` relaxation's term (4.37).

    Each stratum's multipliers sum to 0, so b cancels, and so does any shift that all rows share,
    such as an attack's (4.43).
    """
    return problem.row_weights(pull) @ problem.X / len(problem.y)


def convex_step(problem: Problem, settings: Settings, pull: np.ndarray, last: Linear) -> Linear:
    """Solve the Lagrangian of 4.46 (`hinge`) or 4.38 (`linear`) for these multipliers.

    With s = w·x + b, r = ρ‖w‖ and v the rows' weights under `pull`:

        min  mean max(0, 1 − y·s + r) + ‖w‖²/(2Cn)
             + mean of v·max(0, 1 − s + r) where v > 0, and |v|·max(−1, s − r) where v < 0

    The last term is not convex in r, so there r is replaced by its tangent at the `last` model.
    """
    X, y, n = sparse.csr_array(problem.X), problem.y, len(problem.y)
    w, b, score, reach = cp.Variable(X.shape[1]), cp.Variable(), cp.Variable(n), cp.Variable()
    constraints = [
        score == X @ w + b,
        reach >= problem.rho * cp.norm(cp.multiply(problem.movable, w)),
    ]
    if problem.rho == 0:
        constraints[1] = reach == 0
    cost = cp.sum(cp.pos(1 - cp.multiply(y, score) + reach)) + cp.sum_squares(w) / (2 * settings.C)
    if settings.relaxation == "linear":
        cost -= n * mean_score_term(problem, pull) @ w
    else:
        weights, moving = problem.row_weights(pull), last.w * problem.movable
        tangent = cp.Variable()
        constraints.append(tangent == problem.rho * moving / max(np.linalg.norm(moving), 1e-12) @ w)
        lifted, lowered = np.flatnonzero(weights > 0), np.flatnonzero(weights < 0)
        if lifted.size and lowered.size:
            cost += weights[lifted] @ cp.pos(1 - score[lifted] + reach)
            cost += -weights[lowered] @ cp.maximum(-1, score[lowered] - tangent)
    program = cp.Problem(cp.Minimize(cost), constraints)
    try:
        program.solve(solver=cp.CLARABEL, max_threads=1, tol_gap_rel=1e-6, tol_feas=1e-6)
    except cp.SolverError as error:
        raise InputError(
            f"Clarabel could not solve the {settings.relaxation!r} relaxation at C = "
            f"{settings.C:g}. Standardise the inputs, lower C, or use relaxation 'smooth'."
        ) from error
    return Linear(np.asarray(w.value), float(np.asarray(b.value)))


def fit_convex(problem: Problem, settings: Settings, start: Linear) -> Fit:
    """Search the multipliers; each step also renews the tangent (the convex-concave method)."""
    last = start

    def solve(pull: np.ndarray) -> Linear:
        nonlocal last
        last = convex_step(problem, settings, pull, last)
        return last

    return search_multipliers(problem, start, solve)
