"""Linear models, whose worst score in the ball is w·x + b ∓ ρ‖w‖ over the movable columns."""

import numpy as np

from steadfair.core.scorers import Linear
from steadfair.robust.descent import bounded, descend, hinge, whitener
from steadfair.robust.problem import Fit, Problem, Settings
from steadfair.robust.smooth import Pullback, fit_smooth, robust_loss


class LinearFamily:
    def __init__(self, problem: Problem, C: float) -> None:
        X = problem.X
        self.problem = problem
        self.ridge = 1.0 / (C * len(X))
        self.basis = whitener(X.T @ X / len(X), X.mean(axis=0), self.ridge)

    def extremes(self, theta: np.ndarray) -> tuple[np.ndarray, np.ndarray, Pullback]:
        X, rho = self.problem.X, self.problem.rho
        score, moving = X @ theta[:-1] + theta[-1], theta[:-1] * self.problem.movable
        norm = np.sqrt(moving @ moving + 1e-6)  # differentiable at 0, where large radii end

        def pullback(d_low: np.ndarray, d_high: np.ndarray) -> np.ndarray:
            d_score, d_reach = d_low + d_high, np.sum(d_high - d_low)
            return np.append(d_score @ X + d_reach * rho * moving / norm, d_score.sum())

        return score - rho * norm, score + rho * norm, pullback

    def anchor(self, theta: np.ndarray) -> None:
        """The closed form needs no attack."""

    def scorer(self, theta: np.ndarray) -> Linear:
        return Linear(theta[:-1], float(theta[-1]))


def fit_linear(problem: Problem, settings: Settings) -> Fit:
    family = LinearFamily(problem, settings.C)
    start = np.zeros(problem.X.shape[1] + 1)
    loss = bounded if settings.relaxation == "smooth" else hinge
    theta = descend(robust_loss(family, loss), start, family.basis, steps=200)
    if settings.relaxation == "smooth" or problem.max_gap is None:
        return fit_smooth(family, theta)
    from steadfair.robust.convex import fit_convex

    return fit_convex(problem, settings, family.scorer(theta))
