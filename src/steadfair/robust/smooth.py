"""The `smooth` relaxation for models that are linear in their parameters θ = (w, b)."""

from collections.abc import Callable
from typing import Protocol

import numpy as np
from scipy.special import expit

from steadfair.core.scorers import Scorer
from steadfair.robust.descent import Objective, descend, hinge
from steadfair.robust.problem import Fit, Problem
from steadfair.robust.search import AIM, best, judge, next_pull, useful

_TEMPERATURES = (0.5, 0.25, 0.15)
_ROUNDS = 20
_DAMPING = 0.6
_STIFFNESS = 50.0

# From derivatives with respect to the rows' lowest and highest scores to the gradient in θ.
Pullback = Callable[[np.ndarray, np.ndarray], np.ndarray]


class Family(Protocol):
    """A family's worst-case scores on the training rows, as a differentiable function of θ."""

    ridge: float
    basis: np.ndarray

    def extremes(self, theta: np.ndarray) -> tuple[np.ndarray, np.ndarray, Pullback]: ...

    def anchor(self, theta: np.ndarray) -> None:
        """Make `extremes` agree with an attack on the model θ."""

    def scorer(self, theta: np.ndarray) -> Scorer: ...


# From the rows' lowest scores to a penalty and its derivative with respect to each.
Penalty = Callable[[np.ndarray], tuple[float, np.ndarray]]


def robust_loss(problem: Problem, family: Family, penalty: Penalty | None = None) -> Objective:
    """mean hinge(worst margin) + ridge·‖w‖²/2 + penalty(lowest scores)."""
    favourable = problem.y > 0

    def objective(theta: np.ndarray) -> tuple[float, np.ndarray]:
        low, high, pullback = family.extremes(theta)
        loss, slope = hinge(np.where(favourable, low, -high))
        slope /= len(slope)
        extra, extra_slope = penalty(low) if penalty else (0.0, 0.0)
        gradient = pullback(slope * favourable + extra_slope, -slope * ~favourable)
        w = theta[:-1]
        gradient[:-1] += family.ridge * w
        return loss.mean() + family.ridge * (w @ w) / 2 + extra, gradient

    return objective


def gap_penalty(
    problem: Problem,
    temperature: float,
    offset: np.ndarray,
    pull: np.ndarray,
    step: np.ndarray,
    width: float,
) -> Penalty:
    """The augmented Lagrangian of the bound on the cells' mean sigmoids, moved by `offset`."""

    def penalty(low: np.ndarray) -> tuple[float, np.ndarray]:
        soft = expit(low / temperature)
        force = next_pull(pull, problem.cell_means(soft) + offset, step, width)
        slope = -problem.row_weights(force) * soft * (1.0 - soft) / (temperature * len(low))
        return float(np.sum(force**2 / np.maximum(step, 1e-300)) / 2), slope

    return penalty


def fit_smooth(problem: Problem, family: Family, theta: np.ndarray) -> Fit:
    """From the unbounded solution θ, sharpen the sigmoid in stages until the counted gap holds."""
    fits = [judge(problem, family.scorer(theta))]
    if problem.max_gap is None or fits[0].bound_met:
        return fits[0]
    pull, width = np.zeros_like(problem.shares), AIM * problem.max_gap
    step = _STIFFNESS * problem.shares
    offset = np.zeros_like(pull)

    def soft_rates(temperature: float) -> np.ndarray:
        return problem.cell_means(expit(family.extremes(theta)[0] / temperature))

    for turn in range(_ROUNDS):
        temperature = _TEMPERATURES[min(turn, len(_TEMPERATURES) - 1)]
        family.anchor(theta)
        if turn >= len(_TEMPERATURES):
            # Move the smooth rates towards the counted ones. Going all the way can oscillate.
            offset += _DAMPING * (fits[-1].rates - soft_rates(temperature) - offset)
        penalty = gap_penalty(problem, temperature, offset, pull, step, width)
        theta = descend(robust_loss(problem, family, penalty), theta, family.basis, steps=40)
        pull = next_pull(pull, soft_rates(temperature) + offset, step, width)
        fits.append(judge(problem, family.scorer(theta)))
        if turn >= len(_TEMPERATURES) - 1:
            if useful(problem, fits[-1]) and (fits[-1].gap >= 0.6 * problem.max_gap or turn >= 8):
                break
            if not fits[-1].bound_met and turn > len(_TEMPERATURES):
                width *= 0.85
    return best(problem, fits)
