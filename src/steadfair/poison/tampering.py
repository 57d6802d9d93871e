"""A model of how labels were flipped, fitted together with a logistic model of the true labels.

The true label t is +1 with probability σ(s), where s = x·w + c. It was flipped with probability
σ(a + b·t·s), with an a and a b ≥ 0 for each cell (a group) and true label.
"""

from dataclasses import dataclass, replace
from itertools import product
from typing import Any

import numpy as np
from scipy.special import expit

from steadfair.core.scorers import Linear

TRUSTED_WEIGHT = 3.0
FLIP_CAP = 0.3
# In nats. Without a price, flips would explain away whatever the classifier fits badly.
FLIP_PRICE = 0.02
# The trusted rows reject a model that another beats by this many standard errors, or nats.
VETO, VETO_NATS = 2.0, 6.0
_FAR_BEHIND = 0.05  # in nats for each untrusted row
GUESSES = ((-3.0, 0.3), (-3.0, 3.0), (-6.0, 5.0))  # a and b
_STEPS = 100
_FITTED_ROWS = 20_000  # the model has few weights, so more rows add only time


@dataclass(frozen=True)
class Evidence:
    """Rows as the likelihood reads them."""

    X: Any  # dense or sparse, in units where a unit Gaussian prior suits the weights
    y: np.ndarray
    weights: np.ndarray
    cell: np.ndarray
    trusted: np.ndarray

    def take(self, rows: np.ndarray) -> "Evidence":
        return Evidence(*(column[rows] for column in vars(self).values()))

    def sides(self, rng: np.random.Generator | None = None) -> tuple["Evidence", "Evidence"]:
        """The untrusted rows and the trusted; with `rng`, as many as a fit needs."""
        sides = [np.flatnonzero(self.trusted == side) for side in (False, True)]
        if rng is not None:
            sides = [np.sort(rng.permutation(rows)[:_FITTED_ROWS]) for rows in sides]
        return self.take(sides[0]), self.take(sides[1])


@dataclass(frozen=True)
class Tampering:
    w: np.ndarray  # the last is the intercept
    a: np.ndarray  # (true label +1 then −1, cells)
    b: np.ndarray

    def score(self, X: Any) -> np.ndarray:
        return X @ self.w[:-1] + self.w[-1]

    def chances(self, s: np.ndarray, cell: np.ndarray) -> tuple[np.ndarray, ...]:
        """Of a true +1, of its flip, and of the flip of a true −1."""
        (a_up, a_down), (b_up, b_down) = self.a, self.b
        return expit(s), expit(a_up[cell] + b_up[cell] * s), expit(a_down[cell] - b_down[cell] * s)

    def packed(self) -> np.ndarray:
        return np.concatenate([self.w, self.a.ravel(), self.b.ravel()])

    def like(self, packed: np.ndarray) -> "Tampering":
        return Tampering(packed[: len(self.w)], *packed[len(self.w) :].reshape(2, 2, -1))


def _log_loss(w: np.ndarray, rows: Evidence) -> tuple[float, np.ndarray]:
    margins = rows.y * (rows.X @ w[:-1] + w[-1])
    slope = -rows.weights * rows.y * expit(-margins)
    return rows.weights @ np.logaddexp(0, -margins), np.append(slope @ rows.X, slope.sum())


def logistic(X: Any, y: np.ndarray, weights: np.ndarray | None = None) -> Linear:
    """A logistic regression with C = 1."""
    from sklearn.linear_model import LogisticRegression

    if np.ptp(y) == 0:  # as in a fold of a few trusted rows
        return Linear(np.zeros(X.shape[1]), float(y[0] * np.log1p(len(y))))
    model = LogisticRegression(tol=1e-7, max_iter=2000).fit(X, y, weights)
    return Linear(model.coef_[0], float(model.intercept_[0]))


def misfit(model: Tampering, told: Evidence, trusted: Evidence) -> tuple[float, np.ndarray]:
    """The negative log posterior of both sets of rows, and its gradient."""
    s, size = model.score(told.X), told.weights.sum()
    up, lose_up, lose_down = model.chances(s, told.cell)
    lost_up, lost_down = up * lose_up, (1 - up) * lose_down
    shown = (told.y < 0) + told.y * (up - lost_up + lost_down) + 1e-6
    rate = told.weights @ (lost_up + lost_down) / size
    excess = max(rate - FLIP_CAP, 0.0)
    anchor, anchor_slope = _log_loss(model.w, trusted)
    value = (
        -told.weights @ np.log(shown)
        + size * (FLIP_PRICE * rate + 10 * excess**2)
        + TRUSTED_WEIGHT * anchor
        + 0.5 * model.w[:-1] @ model.w[:-1]
        + 0.02 * np.sum((model.a + 4) ** 2 + model.b**2)
    )

    # Slopes in the chance of showing +1, in the two losses, then in the arguments of the three σ.
    shows, price = -told.weights * told.y / shown, told.weights * (FLIP_PRICE + 20 * excess)
    by_up, by_down = price - shows, price + shows
    flips = by_up * lost_up * (1 - lose_up), by_down * lost_down * (1 - lose_down)
    by_s = (shows + by_up * lose_up - by_down * lose_down) * up * (1 - up)
    by_s += flips[0] * model.b[0][told.cell] - flips[1] * model.b[1][told.cell]

    def by_cell(*slopes: np.ndarray) -> np.ndarray:
        return np.array([np.bincount(told.cell, each, model.a.shape[1]) for each in slopes])

    slope = Tampering(
        np.append(by_s @ told.X + model.w[:-1], by_s.sum()) + TRUSTED_WEIGHT * anchor_slope,
        by_cell(*flips) + 0.04 * (model.a + 4),
        by_cell(flips[0] * s, -flips[1] * s) + 0.04 * model.b,
    )
    return value, slope.packed()


@dataclass(frozen=True)
class Reading:
    """A fitted model, and the rows that it explains."""

    model: Tampering
    rows: Evidence
    misfit: float  # for each untrusted row

    @property
    def scores(self) -> np.ndarray:
        return self.model.score(self.rows.X)

    @property
    def suspicion(self) -> np.ndarray:
        """Each row's chance that its label was flipped."""
        up, lose_up, lose_down = self.model.chances(self.scores, self.rows.cell)
        kept = np.where(self.rows.y > 0, up * (1 - lose_up), (1 - up) * (1 - lose_down))
        flipped = np.where(self.rows.y > 0, (1 - up) * lose_down, up * lose_up)
        return ~self.rows.trusted * flipped / (kept + flipped + 1e-6)


def best(readings: list[Reading], alone: float) -> Reading:
    """The one that fits best, among those that the trusted rows do not reject.

    The attacker wrote the other labels, and they outnumber the trusted rows, so the likelihood
    alone can be led anywhere. But a model that fits them far worse is free to learn a few trusted
    rows by heart. It has no say while the best fit explains the trusted labels better than they
    explain each other: `alone` is their loss out of fold, under a model of them alone.
    """
    rows = readings[0].rows
    margins = np.array([(rows.y * each.scores)[rows.trusted] for each in readings])
    losses = rows.weights[rows.trusted] * np.logaddexp(0, -margins)
    misfits, totals = np.array([each.misfit for each in readings]), losses.sum(axis=1)
    silent = (misfits > misfits.min() + _FAR_BEHIND) & (totals[misfits.argmin()] < alone)
    excess = losses - losses[np.where(silent, np.inf, totals).argmin()]
    noise = excess.std(axis=1) * np.sqrt(excess.shape[1])
    rejected = excess.sum(axis=1) > np.minimum(VETO * noise, VETO_NATS)
    return readings[np.where(rejected, np.inf, misfits).argmin()]


def _climb(start: Tampering, rows: Evidence, told: Evidence, trusted: Evidence) -> Reading:
    """The nearest peak of the posterior."""
    from scipy.optimize import minimize

    free = len(start.w) + start.a.size
    found = minimize(
        lambda packed: misfit(start.like(packed), told, trusted),
        start.packed(),
        jac=True,
        method="L-BFGS-B",
        bounds=[(None, None)] * free + [(0, None)] * start.b.size,
        options={"maxiter": _STEPS, "ftol": 1e-6},
    )
    return Reading(start.like(found.x), rows, found.fun / len(told.y))


def read(rows: Evidence, alone: float, rng: np.random.Generator) -> Reading:
    """The best of six starts: from the trusted labels, and from the opposite of the others."""
    told, trusted = rows.sides(rng)
    lines = logistic(trusted.X, trusted.y, trusted.weights), logistic(told.X, -told.y, told.weights)
    ones, pairs = np.ones((2, rows.cell.max() + 1)), product(lines, GUESSES)
    starts = (Tampering(np.append(line.w, line.b), a * ones, b * ones) for line, (a, b) in pairs)
    return best([_climb(start, rows, told, trusted) for start in starts], alone)


def refitted(reading: Reading, other: np.ndarray, alone: float) -> Reading:
    """With two inputs: the reading's own score, and another. It starts from each."""
    rows = replace(reading.rows, X=np.c_[reading.scores, other])
    sides = rows.sides()
    return best([_climb(replace(reading.model, w=w), rows, *sides) for w in np.eye(3)[:2]], alone)
