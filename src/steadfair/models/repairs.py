"""Rules that combine an old model's decisions with a new model's scores."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np


class Outputs(NamedTuple):
    """A model's decisions, and scores that rise with the favourable outcome."""

    accepted: np.ndarray
    score: np.ndarray

    def take(self, rows: np.ndarray) -> "Outputs":
        return Outputs(self.accepted[rows], self.score[rows])

    def where(self, mask: np.ndarray, other: "Outputs") -> "Outputs":
        return Outputs(*(np.where(mask, *pair) for pair in zip(self, other, strict=True)))


def sigmoid(z: np.ndarray) -> np.ndarray:
    return 0.5 + 0.5 * np.tanh(0.5 * z)


def log_odds(score: np.ndarray, calibration: list[float]) -> np.ndarray:
    """Calibrated log-odds, counted from the score at which the model's own decision turns."""
    slope, threshold = calibration
    return slope * (score - threshold)


def memberships(
    X: np.ndarray, weights: np.ndarray, biases: np.ndarray, floors: np.ndarray
) -> np.ndarray:
    """P(group | x) under a multinomial logistic model, rescaled to run from each group's floor."""
    z = X @ weights + biases
    p = np.exp(z - z.max(axis=1, keepdims=True))
    return np.maximum(p / p.sum(axis=1, keepdims=True) - floors, 0) / (1 - floors)


@dataclass(frozen=True)
class Hold:
    """Change the old prediction only when 1 − η > η·(1 + Σ λ_g·P(g | x)).

    η is the new model's probability that the old prediction is right.
    """

    calibration: list[float]
    penalties: np.ndarray  # λ, one for each column of the group model
    group_weights: np.ndarray
    group_biases: np.ndarray
    floors: np.ndarray
    notion: str

    def accepts(self, old: Outputs, new: Outputs, X: np.ndarray) -> np.ndarray:
        shares = memberships(X, self.group_weights, self.group_biases, self.floors)
        penalty = shares @ self.penalties
        if self.notion == "eo":
            penalty = penalty * old.accepted
        against = log_odds(new.score, self.calibration) * np.where(old.accepted, -1.0, 1.0)
        return old.accepted ^ (against > np.log1p(penalty))


@dataclass(frozen=True)
class Blend:
    """A weighted mean of the two models' probabilities."""

    calibration: list[float]
    old_calibration: list[float]
    old_share: float

    def accepts(self, old: Outputs, new: Outputs, X: np.ndarray) -> np.ndarray:
        p_old = sigmoid(log_odds(old.score, self.old_calibration))
        p_new = sigmoid(log_odds(new.score, self.calibration))
        return self.old_share * p_old + (1 - self.old_share) * p_new > 0.5


Repair = Hold | Blend
REPAIRS: dict[str, type[Repair]] = {"hold": Hold, "blend": Blend}
