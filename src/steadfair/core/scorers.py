"""Our own fitted score functions, in NumPy alone. A score above 0 is the favourable outcome."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

_BLOCK_CELLS = 4_000_000  # kernel values held at once


def gaussian_kernel(A: np.ndarray, B: np.ndarray, gamma: float) -> np.ndarray:
    """exp(−γ‖a − b‖²) for every row a of A and b of B."""
    K = A @ B.T
    K *= 2.0
    K -= np.einsum("ij,ij->i", A, A)[:, None]
    K -= np.einsum("ij,ij->i", B, B)
    K *= gamma
    # Below e⁻⁶⁰ the value cannot matter, and subnormal numbers are slow.
    return np.exp(np.clip(K, -60.0, 0.0, out=K), out=K)


@dataclass(frozen=True)
class Linear:
    """w·x + b."""

    w: np.ndarray
    b: float

    def score(self, X: np.ndarray) -> np.ndarray:
        return X @ self.w + self.b


@dataclass(frozen=True)
class Kernel:
    """Σ coefⱼ·exp(−γ‖x − centreⱼ‖²) + b. A Nyström model folds into this form too."""

    centres: np.ndarray
    coef: np.ndarray
    gamma: float
    b: float

    def score(self, X: np.ndarray) -> np.ndarray:
        scores = np.empty(len(X))
        step = max(1, _BLOCK_CELLS // max(1, len(self.centres)))
        for start in range(0, len(X), step):
            block = slice(start, start + step)
            scores[block] = gaussian_kernel(X[block], self.centres, self.gamma) @ self.coef
        return scores + self.b


ACTIVATIONS: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "relu": lambda h: np.maximum(h, 0.0),
    "tanh": np.tanh,
    "logistic": lambda h: 0.5 + 0.5 * np.tanh(0.5 * h),
    "identity": lambda h: h,
}


@dataclass(frozen=True)
class Network:
    """Dense layers; each weight matrix is (inputs, outputs), and the last has one output."""

    weights: list[np.ndarray]
    biases: list[np.ndarray]
    activation: str = "relu"

    def score(self, X: np.ndarray) -> np.ndarray:
        for W, b in zip(self.weights[:-1], self.biases[:-1], strict=True):
            X = ACTIVATIONS[self.activation](X @ W + b)
        return (X @ self.weights[-1] + self.biases[-1])[:, 0]
