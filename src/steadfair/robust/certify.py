"""Bounds on the score that hold on a row's whole ball, whatever the attack."""

from dataclasses import replace
from typing import Any

import numpy as np

from steadfair.core.scorers import ACTIVATIONS, Kernel, Linear, Network, Scorer
from steadfair.robust.attack import blocks, landscape

Bounds = tuple[np.ndarray, np.ndarray]


def score_bounds(scorer: Scorer, X: np.ndarray, rho: float, movable: np.ndarray) -> Bounds:
    """The lowest and highest score that each row can reach. Exact for a linear model."""
    if rho == 0 or not movable.any():
        score = scorer.score(X)
        return score, score
    if isinstance(scorer, Linear):
        score, reach = scorer.score(X), rho * np.linalg.norm(scorer.w[movable])
        return score - reach, score + reach
    low, high = np.empty(len(X)), np.empty(len(X))
    norm = kernel_norm(scorer) if isinstance(scorer, Kernel) else 0.0
    for block in blocks(scorer, len(X)):
        if isinstance(scorer, Kernel):
            low[block], high[block] = _kernel_bounds(scorer, norm, X[block], rho, movable)
        else:
            low[block], high[block] = _network_bounds(scorer, X[block], rho, movable)
    return low, high


def kernel_norm(scorer: Kernel) -> float:
    """‖w‖ in the kernel's feature space: √(Σᵢⱼ αᵢαⱼ·k(xᵢ, xⱼ))."""
    return float(np.sqrt(max(0.0, scorer.coef @ replace(scorer, b=0.0).score(scorer.centres))))


def _kernel_bounds(
    scorer: Kernel, norm: float, X: np.ndarray, rho: float, movable: np.ndarray
) -> Bounds:
    # With t = γ‖δ‖², both of these grow with t, and Cauchy-Schwarz turns each into a bound:
    #   ‖φ(x + δ) − φ(x)‖²          = 2 − 2e⁻ᵗ
    #   ‖φ(x + δ) − φ(x) − φ′(x)δ‖² = 2 − 2e⁻ᵗ + 2t − 4te⁻ᵗ ≈ 3t²
    t = scorer.gamma * rho**2
    whole = -2.0 * np.expm1(-t)
    remainder = max(0.0, whole + 2.0 * t - 4.0 * t * np.exp(-t))
    score, gradient = landscape(scorer, X, movable)(X[:, movable])
    tangent = rho * np.linalg.norm(gradient, axis=1)
    reach = np.minimum(norm * np.sqrt(whole), tangent + norm * np.sqrt(remainder))
    return score - reach, score + reach


def _network_bounds(scorer: Network, X: np.ndarray, rho: float, movable: np.ndarray) -> Bounds:
    """The tighter of interval bounds and a linear relaxation of every unit."""
    activate: Any = ACTIVATIONS[scorer.activation]
    first = scorer.weights[0][movable]
    centre = X @ scorer.weights[0] + scorer.biases[0]
    reach = rho * np.linalg.norm(first, axis=0)
    low, high = centre - reach, centre + reach
    bands = []
    for W, b in zip(scorer.weights[1:], scorer.biases[1:], strict=True):
        slope, offset, error = _band(scorer.activation, low, high)
        bands.append((W, slope, error))
        centre = (slope * centre + offset) @ W + b
        bottom, top = activate(low), activate(high)
        middle, reach = (top + bottom) / 2 @ W + b, (top - bottom) / 2 @ np.abs(W)
        low, high = middle - reach, middle + reach

    gradient, reach = np.ones((len(X), 1)), np.zeros(len(X))
    for W, slope, error in reversed(bands):
        gradient = gradient @ W.T
        reach += (np.abs(gradient) * error).sum(axis=1)
        gradient *= slope
    reach += rho * np.linalg.norm(gradient @ first.T, axis=1)
    return np.maximum(low[:, 0], centre[:, 0] - reach), np.minimum(high[:, 0], centre[:, 0] + reach)


def _band(activation: str, low: np.ndarray, high: np.ndarray) -> tuple[np.ndarray, ...]:
    """Slope, offset and error such that |act(z) − slope·z − offset| ≤ error on [low, high]."""
    activate: Any = ACTIVATIONS[activation]
    slope = (activate(high) - activate(low)) / np.maximum(high - low, 1e-12)
    # act(z) − slope·z is extreme at an end, at ReLU's kink, or where act′(z) = slope.
    turn = np.zeros_like(slope)
    if activation in ("tanh", "logistic"):
        stretch = 1.0 if activation == "tanh" else 2.0
        turn = stretch * np.arccosh(np.clip(stretch**2 * slope, 1e-300, 1.0) ** -0.5)
    points = np.stack([low, high, np.clip(turn, low, high), np.clip(-turn, low, high)])
    rest = activate(points) - slope * points
    bottom, top = rest.min(axis=0), rest.max(axis=0)
    return slope, (top + bottom) / 2, (top - bottom) / 2
