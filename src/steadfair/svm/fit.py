"""Fit one hinge-loss SVM with row weights and a free intercept."""

from dataclasses import dataclass

import numpy as np

from steadfair.core.errors import InputError
from steadfair.core.scorers import Kernel, Linear
from steadfair.svm.interior import solve_interior
from steadfair.svm.kernels import exact_fits, kernel_features, nystrom_features
from steadfair.svm.rows import Rows, check_positive, constant_score, merge_rows


@dataclass(frozen=True)
class SVMFit:
    scorer: Linear | Kernel
    converged: bool
    approximate: bool  # Nyström features stood in for the kernel
    violation: float  # of the optimality conditions, in LIBSVM's measure
    alpha: np.ndarray  # the dual variables, one a row


def fit_svm(
    X: np.ndarray,
    y: np.ndarray,
    *,
    C: float,
    gamma: float | None = None,
    weights: np.ndarray | None = None,
    memory_mb: int = 1500,
    seed: int = 0,
) -> SVMFit:
    """Minimise ½‖w‖² + C·Σ weightsᵢ·max(0, 1 − yᵢ·score(xᵢ)), with y = ±1.

    The kernel is exp(−gamma·‖a − b‖²), or linear when `gamma` is None.
    """
    rows = merge_rows(X, y)
    weights = np.ones(len(rows.index)) if weights is None else np.asarray(weights, dtype=float)
    if weights.shape != rows.index.shape:
        raise InputError(f"The SVM has {len(rows.index):,} rows but {weights.size:,} weights.")
    check_positive("C", C)
    check_positive("weights", weights, or_zero=True)
    if gamma is not None:
        check_positive("gamma", gamma)
    bound = C * rows.total(weights)

    constant = constant_score(rows.y, bound)
    if constant is not None:
        flat = Linear(np.zeros(rows.X.shape[1]), constant)
        empty = Kernel(rows.X[:0], np.zeros(0), gamma or 0.0, constant)
        return SVMFit(flat if gamma is None else empty, True, False, 0.0, np.zeros(len(weights)))

    approximate = gamma is not None and not exact_fits(len(rows.y), memory_mb)
    scorer: Linear | Kernel
    if gamma is None:
        solution = solve_interior(rows.X, rows.y, bound)
        scorer = Linear(solution.w, solution.b)
    else:
        features = (
            nystrom_features(rows.X, gamma, memory_mb, seed)
            if approximate
            else kernel_features(rows.X, rows.X, gamma)
        )
        solution = solve_interior(features.values, rows.y, bound)
        scorer = features.scorer(solution.w, solution.b)
    alpha = _share_out(rows, solution.alpha, weights)
    return SVMFit(scorer, solution.converged, approximate, solution.violation, alpha)


def _share_out(rows: Rows, alpha: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Divide each merged dual variable among its rows, by weight."""
    total = rows.total(weights)
    return (alpha / np.where(total > 0, total, 1.0))[rows.index] * weights
