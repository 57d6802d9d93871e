"""Tables for the SVM's tests, and problem 3.17 of the thesis written out in cvxpy."""

import cvxpy as cp
import numpy as np
from scipy.spatial.distance import cdist


def table(kind, rows=60, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(rows, rows + 20 if kind == "wide" else 4))
    if kind == "duplicates":
        X = np.round(X[:, :2])
    if kind == "constant columns":
        X[:, 2:] = [0.0, 3.0]
    if kind == "rank-deficient":
        X = np.hstack([X[:, :2], X[:, :2] @ rng.normal(size=(2, 4))])
    y = np.where(X[:, 0] - X[:, 1] ** 2 / 2 + rng.normal(size=rows) > 0, 1.0, -1.0)
    return X, y


KINDS = ("plain", "duplicates", "wide", "constant columns", "rank-deficient")


def gram(A, B, gamma):
    return A @ B.T if gamma is None else np.exp(-gamma * cdist(A, B, "sqeuclidean"))


def dual_value(K, y, bound, alpha):
    """The dual objective, after checking that alpha is feasible."""
    assert (alpha >= 0).all()
    assert (alpha <= bound * (1 + 1e-12)).all()
    assert abs(alpha @ y) <= 1e-9 * alpha.sum()
    return alpha.sum() - (alpha * y) @ K @ (alpha * y) / 2


def optimum(K, y, C, weights):
    """min Σ weightsᵢ·ξᵢ + λ₁·‖w‖² with λ₁ = 1/(2C), times C; and the optimal scores."""
    values, vectors = np.linalg.eigh(K)
    kept = values > 1e-15 * values[-1]
    features = vectors[:, kept] * np.sqrt(values[kept])
    w, b = cp.Variable(kept.sum()), cp.Variable()
    slack = cp.pos(1 - cp.multiply(y, features @ w + b))
    scale = max(1.0, 1 / C)  # keeps the objective above the solver's absolute tolerance
    problem = cp.Problem(cp.Minimize(scale * (C * weights @ slack + cp.sum_squares(w) / 2)))
    problem.solve(solver=cp.CLARABEL)
    assert problem.status in cp.settings.SOLUTION_PRESENT
    return problem.value / scale, features @ w.value + b.value


def violation(K, y, bound, alpha):
    """LIBSVM's stopping measure."""
    residual = y - K @ (alpha * y)
    above, below = alpha > 1e-9 * bound, alpha < (1 - 1e-9) * bound
    rises, falls = np.where(y > 0, below, above), np.where(y > 0, above, below)
    return residual[rises].max() - residual[falls].min()
