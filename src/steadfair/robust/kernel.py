"""Gaussian-kernel models on Nyström features, by adversarial training."""

from collections import deque
from copy import copy
from functools import reduce
from typing import Self

import numpy as np

from steadfair.core.scorers import Kernel, gaussian_kernel
from steadfair.robust.attack import attack
from steadfair.robust.descent import bounded, descend, hinge, whitener
from steadfair.robust.problem import Fit, Problem, Settings
from steadfair.robust.search import search_multipliers
from steadfair.robust.smooth import Pullback, fit_smooth, robust_loss

_BLOCK = 20_000  # rows


class KernelFamily:
    """Scores Σ αⱼ·k(x, cⱼ) + b over landmarks c, with α = root·w so that ‖w‖ is the kernel's norm.

    Between attacks, a row's extreme scores follow the tangent, s ∓ ρ‖∇s‖, plus what the last attack
    found beyond it. Holding the attacked rows still instead would let the model dodge them.
    """

    def __init__(self, problem: Problem, settings: Settings) -> None:
        X, self.problem, self.gamma = problem.X, problem, settings.gamma
        drawn = X[
            np.random.default_rng(settings.seed).permutation(len(X))[: 20 * settings.landmarks]
        ]
        # Repeated rows would waste landmarks.
        firsts = np.sort(np.unique(drawn, axis=0, return_index=True)[1])
        self.centres = drawn[firsts[: settings.landmarks]]
        values, vectors = np.linalg.eigh(gaussian_kernel(self.centres, self.centres, self.gamma))
        kept = values > 1e-9 * values[-1]
        self.root = vectors[:, kept] / np.sqrt(values[kept])
        self.K = gaussian_kernel(X, self.centres, self.gamma)
        self.ridge = 1.0 / (settings.C * len(X))
        parts = (self.K[start : start + _BLOCK] @ self.root for start in range(0, len(X), _BLOCK))
        moments = reduce(np.add, (part.T @ part for part in parts)) / len(X)
        self.basis = whitener(moments, self.K.mean(axis=0) @ self.root, self.ridge)
        moving = problem.movable & (problem.rho > 0)
        self.rows = np.ascontiguousarray(X[:, moving].T)
        self.marks = np.vstack([np.ones(len(self.centres)), self.centres[:, moving].T])
        self.beyond = np.zeros((2, len(X)))

    def thinned(self) -> Self:
        """The family on a sample of a long table's rows, unless that would lose a group."""
        if len(self.K) < 2 * _BLOCK:
            return self
        rows = np.random.default_rng(0).choice(len(self.K), _BLOCK, replace=False)
        part = copy(self)
        part.problem, part.K = self.problem.take(rows), self.K[rows]
        part.rows, part.beyond = self.rows[:, rows], self.beyond[:, rows]
        return part if np.array_equal(part.problem.shares > 0, self.problem.shares > 0) else self

    def extremes(self, theta: np.ndarray) -> tuple[np.ndarray, np.ndarray, Pullback]:
        # ∇s = 2γ·Σ αⱼ·k(x, cⱼ)·(cⱼ − x), so one product with K gives the score and its gradient.
        sums = (self.marks * (self.root @ theta[:-1])) @ self.K.T
        slope = sums[1:] - sums[0] * self.rows
        stretch = 2.0 * self.gamma * self.problem.rho
        norm = np.sqrt(stretch**2 * np.einsum("ij,ij->j", slope, slope) + 1e-6)

        def pullback(d_low: np.ndarray, d_high: np.ndarray) -> np.ndarray:
            d_score, d_slope = d_low + d_high, slope * ((d_high - d_low) * stretch**2 / norm)
            d_sums = np.vstack([d_score - np.einsum("ij,ij->j", d_slope, self.rows), d_slope])
            d_coef = np.einsum("ij,ij->j", d_sums @ self.K, self.marks)
            return np.append(d_coef @ self.root, d_score.sum())

        score = sums[0] + theta[-1]
        return score - norm + self.beyond[0], score + norm + self.beyond[1], pullback

    def anchor(self, theta: np.ndarray) -> None:
        if self.problem.rho > 0:
            scorer = self.scorer(theta)
            found = [scorer.score(self.attacked(scorer, towards)) for towards in (-1.0, 1.0)]
            self.beyond += np.array(found) - self.extremes(theta)[:2]

    def attacked(self, scorer: Kernel, towards: np.ndarray | float) -> np.ndarray:
        problem = self.problem
        # The score bends over distances near 1/√γ; a much smaller ball needs one step.
        steps = 1 if self.gamma * problem.rho**2 < 0.02 else 4
        return attack(
            scorer, problem.X, towards, problem.rho, problem.movable, steps=steps, starts=1
        )

    def features(self, X: np.ndarray) -> np.ndarray:
        """Nyström features and a column of ones, in single precision to halve their memory."""
        result = np.ones((len(X), len(self.basis)), dtype=np.float32)
        for start in range(0, len(X), _BLOCK):
            block = slice(start, start + _BLOCK)
            result[block, :-1] = gaussian_kernel(X[block], self.centres, self.gamma) @ self.root
        return result

    def scorer(self, theta: np.ndarray) -> Kernel:
        return Kernel(self.centres, self.root @ theta[:-1], self.gamma, float(theta[-1]))


def fit_kernel(problem: Problem, settings: Settings) -> Fit:
    family = KernelFamily(problem, settings)
    rough, loss = family.thinned(), bounded if settings.relaxation == "smooth" else hinge
    theta = descend(robust_loss(rough, loss), np.zeros(len(family.basis)), family.basis, steps=60)
    family.anchor(theta)
    theta = descend(robust_loss(family, loss), theta, family.basis, steps=20)
    if settings.relaxation == "smooth" or problem.max_gap is None:
        return fit_smooth(family, theta, rough)
    return _fit_hinge(problem, family, theta)


def _fit_hinge(problem: Problem, family: KernelFamily, theta: np.ndarray) -> Fit:
    """The thesis's procedure for 4.55: attack, add the attacked rows, solve the convex problem.

    A row's loss is the worst over its copies from the last three attacks against its label. The gap
    takes its latest copy pushed towards refusal, which keeps the lower term convex.
    """
    y = problem.y
    copies: deque[np.ndarray] = deque(maxlen=3 if problem.rho > 0 else 1)

    def solve(pull: np.ndarray) -> Kernel:
        nonlocal theta
        scorer, weights = family.scorer(theta), problem.row_weights(pull)
        copies.append(family.features(family.attacked(scorer, -y)))
        pushed = family.features(family.attacked(scorer, -1.0))

        def objective(theta: np.ndarray) -> tuple[float, np.ndarray]:
            single = theta.astype(np.float32)
            margins = y * np.array([each @ single for each in copies], dtype=float)
            loss, slope = hinge(margins.min(axis=0))
            # max(−1, s) is hinge(−s) − 1, so both terms are hinges, towards the weight's sign.
            term, term_slope = hinge(np.sign(weights) * (pushed @ single))
            total = ((weights * term_slope).astype(np.float32) @ pushed).astype(float)
            worst = margins.argmin(axis=0)
            for index, each in enumerate(copies):
                total += (y * slope * (worst == index)).astype(np.float32) @ each
            w = np.append(theta[:-1], 0.0)
            value = np.mean(loss + np.abs(weights) * term) + family.ridge * (w @ w) / 2
            return value, total / len(y) + family.ridge * w

        theta = descend(objective, theta, family.basis, steps=60)
        return family.scorer(theta)

    return search_multipliers(problem, family.scorer(theta), solve)
