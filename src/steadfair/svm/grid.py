"""Cross-validate a family of weighted SVM problems."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from steadfair.svm.interior import solve_interior
from steadfair.svm.kernels import exact_fits, kernel_features, nystrom_features
from steadfair.svm.rows import constant_score, merge_rows


@dataclass(frozen=True)
class Problems:
    C: np.ndarray
    gamma: np.ndarray  # NaN: linear
    boost: np.ndarray  # a row of `boosts`, or −1 for none
    extra: np.ndarray  # λ₂: boosted rows weigh 1 + extra


@dataclass(frozen=True)
class GridResult:
    accepted: np.ndarray  # np.packbits(out-of-fold score > 0, axis=1), one row a problem
    converged: np.ndarray  # in every fold
    approximate: bool  # Nyström features stood in for the kernel


def validate_grid(
    X: np.ndarray,
    y: np.ndarray,
    fold: np.ndarray,
    boosts: np.ndarray,
    problems: Problems,
    *,
    threads: int = 1,
    memory_mb: int = 1500,
    seed: int = 0,
    progress: Callable[[int, int], None] | None = None,
) -> GridResult:
    """Out-of-fold decisions for every problem. Rows of fold −1 train every fold."""
    rows = merge_rows(X, y)
    accepted = np.zeros((len(problems.C), len(y)), dtype=bool)
    converged = np.ones(len(problems.C), dtype=bool)
    exact = exact_fits(len(rows.y), memory_mb)
    last, values = None, rows.X
    for done, p in enumerate(np.argsort(problems.gamma), start=1):
        gamma = problems.gamma[p]
        if np.isnan(gamma):
            values = rows.X
        elif gamma != last and exact:
            values = kernel_features(rows.X, rows.X, gamma).values
        elif gamma != last:
            values = nystrom_features(rows.X, gamma, memory_mb, seed).values
        last = gamma
        boost = problems.boost[p]
        weights = 1.0 + problems.extra[p] * boosts[boost] if boost >= 0 else 1.0
        for k in np.unique(fold[fold >= 0]):
            bound = problems.C[p] * rows.total(weights * (fold != k))
            constant = constant_score(rows.y, bound)
            if constant is not None:
                accepted[p, fold == k] = constant > 0
                continue
            fit = solve_interior(values, rows.y, bound)
            accepted[p, fold == k] = (values @ fit.w + fit.b > 0)[rows.index[fold == k]]
            converged[p] &= fit.converged
        if progress:
            progress(done, len(converged))
    approximate = not exact and not np.isnan(problems.gamma).all()
    return GridResult(np.packbits(accepted, axis=1), converged, approximate)
