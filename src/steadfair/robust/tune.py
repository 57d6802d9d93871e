"""Choose the regularisation and the kernel's width by cross-validated robust accuracy.

Candidates are fitted without the bound, so one tuning serves every notion, bound and relaxation.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import product

import numpy as np

from steadfair.robust.decisions import decide
from steadfair.robust.fit import fit
from steadfair.robust.problem import Problem, Settings

_MOST_ROWS = 20_000  # of a fold's training part, and of its validation part
_COSTS = {
    "linear": (0.01, 0.1, 1.0, 10.0),
    "kernel": (1.0, 10.0, 100.0),
    "neural": (0.03, 0.1, 1.0),
}
_WIDTHS = (0.1, 0.3, 1.0, 3.0)  # γ times the inputs' total variance


@dataclass(frozen=True)
class Trial:
    """A candidate's robust accuracy on the folds' own rows and on the rows that they held out."""

    C: float
    gamma: float
    trained: float
    validated: float


def candidates(
    X: np.ndarray, model: str, costs: Sequence[float] | None, gammas: Sequence[float] | None
) -> list[tuple[float, float]]:
    """Pairs (C, γ), simplest first. Only a kernel has a γ; the others carry 0."""
    if model != "kernel":
        gammas = [0.0]
    elif not gammas:
        variance = float(X[:_MOST_ROWS].var(axis=0).sum()) or 1.0
        gammas = [width / variance for width in _WIDTHS]
    return list(product(sorted(costs or _COSTS[model]), sorted(gammas)))


def tune(
    problem: Problem, settings: Settings, grid: Sequence[tuple[float, float]], folds: np.ndarray
) -> list[Trial]:
    """Score each candidate. `folds` holds each row's fold."""
    order = np.random.default_rng(settings.seed).permutation(len(folds))
    scores, sizes = [], []
    for fold in np.unique(folds):
        kept = order[folds[order] != fold][:_MOST_ROWS]
        held = order[folds[order] == fold][:_MOST_ROWS]
        part = replace(problem.take(kept), max_gap=None)
        for C, gamma in grid:
            fitted = fit(part, replace(settings, C=C, gamma=gamma))
            decisions = decide(fitted.scorer, problem.X[held], problem.rho, problem.movable)
            scores.append((fitted.robust_accuracy, decisions.robust_accuracy(problem.y[held])))
        sizes.append(len(held))
    means = np.average(np.reshape(scores, (len(sizes), len(grid), 2)), axis=0, weights=sizes)
    return [Trial(*pair, *mean) for pair, mean in zip(grid, means.tolist(), strict=True)]


def choose(trials: Sequence[Trial]) -> Trial:
    """The best validated candidate; of equals, the simplest."""
    return max(trials, key=lambda trial: trial.validated)
