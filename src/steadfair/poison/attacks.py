"""Label-flipping attacks. Each returns the positions of exactly `count` training rows."""

import numpy as np

from steadfair.poison.problem import Rows


def _logistic(X: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The scores and weights of a logistic regression with C = 1, by Newton's method."""
    design = np.c_[X, np.ones(len(X))]
    prior = np.r_[np.ones(X.shape[1]), 1e-8]
    w = np.zeros(design.shape[1])
    for _ in range(50):
        p = 0.5 + 0.5 * np.tanh(0.5 * design @ w)
        curvature = (design.T * (p * (1 - p))) @ design + np.diag(prior)
        step = np.linalg.solve(curvature, design.T @ ((y > 0) - p) - prior * w)
        w += step
        if np.abs(step).max() < 1e-8:
            break
    return design @ w, w[:-1]


def _lowest(keys: np.ndarray, count: int) -> np.ndarray:
    return np.sort(np.argsort(keys, kind="stable")[:count])


def margin(train: Rows, count: int, among: np.ndarray | None = None) -> np.ndarray:
    """The rows that a logistic regression on the true labels is surest of, within `among`."""
    scores, _ = _logistic(train.X, train.y)
    margins = train.y * scores
    return _lowest(-margins if among is None else np.where(among, -margins, np.inf), count)


def random(count: int, among: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Rows drawn evenly from `among`."""
    return np.sort(rng.choice(np.flatnonzero(among), count, replace=False))


def region(count: int, values: np.ndarray, end: str, rng: np.random.Generator) -> np.ndarray:
    """The rows with the lowest or highest `values`. Ties are broken at random."""
    order = rng.permutation(len(values))
    return np.sort(order[_lowest(values[order] if end == "low" else -values[order], count)])


def decoy(train: Rows, count: int, rng: np.random.Generator) -> np.ndarray:
    """Rows whose flips make the labels look honestly drawn from another logistic model.

    The decoy's score is s − t·u, where s is the true score and u the part of it that the strongest
    input gives. Write each label as sign(s + noise), with logistic noise that agrees with it. As t
    grows, a row flips at t = (s + noise)/u; the first `count` to flip are taken.
    """
    scores, w = _logistic(train.X, train.y)
    strongest = np.argmax(np.abs(w) * train.X.std(axis=0))
    pull = train.y * w[strongest] * (train.X[:, strongest] - train.X[:, strongest].mean())
    # y·(s + noise), given that it is positive, by inverting its distribution function.
    draw = 1 - rng.random(len(train))
    slack = np.logaddexp(0, np.logaddexp(0, train.y * scores) + np.log((1 - draw) / draw))
    return _lowest(-pull / slack, count)
