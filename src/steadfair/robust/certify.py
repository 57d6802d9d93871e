"""Bounds on the score that hold on a row's whole ball, whatever the attack."""

from dataclasses import replace

import numpy as np

from steadfair.core.scorers import ACTIVATIONS, Kernel, Linear, Network, Scorer, gaussian_kernel
from steadfair.robust.attack import blocks, landscape

_MOST_CURVED = 32  # movable columns; past that a Hessian costs more than the attack it saves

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
    """The tightest of Taylor's expansions of order 0, 1 and, where the sign is in doubt, 2."""
    # With t = γ‖δ‖², the remainders in the feature space are these. Each grows with t, and
    # Cauchy-Schwarz turns it into a bound on the score:
    #   ‖φ(x + δ) − φ(x)‖²          = 2 − 2e⁻ᵗ
    #   ‖φ(x + δ) − φ(x) − φ′(x)δ‖² = 2 − 2e⁻ᵗ + 2t − 4te⁻ᵗ ≤ 3t²
    #   the next one's square       ≤ (max ‖φ‴(δ, δ, δ)‖/3!)² = 15·(2t)³/36
    t = scorer.gamma * rho**2
    whole = -2.0 * np.expm1(-t)
    second = 3.0 * t**2 if t < 1e-3 else whole + 2.0 * t - 4.0 * t * np.exp(-t)
    third = 15.0 * (2.0 * t) ** 3 / 36.0
    score, gradient = landscape(scorer, X, movable)(X[:, movable])
    tangent = rho * np.linalg.norm(gradient, axis=1)
    reach = np.minimum(norm * np.sqrt(whole), tangent + norm * np.sqrt(second))
    low, high = score - reach, score + reach
    rest = norm * np.sqrt(third)
    doubt = np.flatnonzero((reach >= np.abs(score)) & (np.abs(score) > rest))
    if movable.sum() <= _MOST_CURVED:
        slope, bend = gradient[doubt], _hessians(scorer, X[doubt], movable)
        low[doubt] = np.maximum(low[doubt], score[doubt] + _floor(slope, bend, rho) - rest)
        high[doubt] = np.minimum(high[doubt], score[doubt] - _floor(slope, -bend, rho) + rest)
    return low, high


def _hessians(scorer: Kernel, X: np.ndarray, movable: np.ndarray) -> np.ndarray:
    """Σⱼ αⱼ·k(x, cⱼ)·(4γ²·(cⱼ − x)(cⱼ − x)ᵀ − 2γ·I) over the movable columns, for each row."""
    terms = gaussian_kernel(X, scorer.centres, scorer.gamma) * scorer.coef
    C, Z, width = scorer.centres[:, movable], X[:, movable], int(movable.sum())
    total = terms.sum(axis=1)[:, None, None]
    outer = np.stack([terms @ (C * column[:, None]) for column in C.T], axis=1)
    cross = (terms @ C)[:, :, None] * Z[:, None, :]
    outer += total * Z[:, :, None] * Z[:, None, :] - cross - cross.transpose(0, 2, 1)
    return 4.0 * scorer.gamma**2 * outer - 2.0 * scorer.gamma * total * np.eye(width)


def _floor(slope: np.ndarray, bend: np.ndarray, rho: float) -> np.ndarray:
    """A lower bound on gᵀδ + δᵀHδ/2 over the ball, by the trust-region problem's dual.

    Any μ ≥ 0 with H + μI positive gives −gᵀ(H + μI)⁻¹g/2 − μρ²/2. Bisection looks for the best.
    """
    values, vectors = np.linalg.eigh(bend)
    squares = np.einsum("ij,ijk->ik", slope, vectors) ** 2
    least = np.maximum(0.0, -values[:, :1])
    values = values + least
    below, above = np.zeros_like(least), np.sqrt(squares.sum(axis=1, keepdims=True)) / rho + 1e-12
    for _ in range(12):
        middle = (below + above) / 2
        outside = np.sum(squares / (values + middle) ** 2, axis=1, keepdims=True) > rho**2
        below, above = np.where(outside, middle, below), np.where(outside, above, middle)
    return -np.sum(squares / (values + above), axis=1) / 2 - (least + above)[:, 0] * rho**2 / 2


def _network_bounds(scorer: Network, X: np.ndarray, rho: float, movable: np.ndarray) -> Bounds:
    """The tighter of interval bounds and a linear relaxation of every unit."""
    activate = ACTIVATIONS[scorer.activation]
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
    activate = ACTIVATIONS[activation]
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
