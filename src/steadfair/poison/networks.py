"""ReLU networks of one shape, one for each run of a sweep, trained side by side in NumPy.

The models are small, so compiling their training for each shape of table would cost more than it
saves. With no hidden layer, a network is a linear model.
"""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from steadfair.core.scorers import Linear, Network


def sigmoid(x: np.ndarray) -> np.ndarray:
    """NumPy's tanh is vectorised in single precision, and several times as fast as `expit`."""
    return 0.5 + 0.5 * np.tanh(0.5 * x)


class Networks:
    """`sizes` are (inputs, *hidden, outputs). `values` is (runs, parameters), and so is a slope."""

    def __init__(self, runs: int, sizes: Sequence[int], rng: np.random.Generator) -> None:
        counts = [count for a, b in pairwise(sizes) for count in (b * a, b)]
        self.values = np.zeros((runs, sum(counts)), np.float32)
        parts = np.split(self.values, np.cumsum(counts)[:-1], axis=1)
        self._layers = [
            (W.reshape(runs, size, -1, copy=False), b[..., None])
            for W, b, size in zip(parts[::2], parts[1::2], sizes[1:], strict=True)
        ]
        # Hidden layers get He's scale. The last starts at zero, which says "don't know".
        for W, _ in self._layers[:-1]:
            W[:] = rng.normal(0, (2 / W.shape[2]) ** 0.5, W.shape[1:])
        self._is_weight = np.repeat(np.arange(len(counts)) % 2 == 0, counts)
        self._mean, self._square, self._steps = 0 * self.values, 0 * self.values, 0

    def forward(self, X: np.ndarray) -> list[np.ndarray]:
        """X, then each layer's outputs as (runs, units, rows)."""
        (W, b), *rest = self._layers
        # Every run has the same rows, so the first layer is one matrix product.
        seen = [X, (W.reshape(-1, X.shape[1]) @ X.T).reshape(*W.shape[:2], -1)]
        seen[-1] += b
        for W, b in rest:
            seen.append(W @ np.maximum(seen[-1], 0, out=seen[-1]) + b)
        return seen

    def backward(self, seen: list[np.ndarray], by_output: np.ndarray) -> np.ndarray:
        """A loss's slope in the parameters, from its slope in the outputs that `forward` gave."""
        runs, parts = len(self.values), []
        by = by_output.reshape(seen[-1].shape)
        for (W, _), below in zip(self._layers[:0:-1], seen[-2:0:-1], strict=True):
            parts += [by.sum(axis=2), by @ below.mT]
            by = W.mT * by if W.shape[1] == 1 else W.mT @ by
            by *= below > 0
        parts += [by.sum(axis=2), by.reshape(-1, len(seen[0])) @ seen[0]]
        return np.hstack([part.reshape(runs, -1) for part in reversed(parts)])

    def prior(self) -> np.ndarray:
        """The slope of a unit Gaussian prior on the weights, as in scikit-learn's C = 1."""
        return self.values * self._is_weight

    def adam(self, slope: np.ndarray, rate: float, memory: tuple[float, float]) -> None:
        first, second = memory
        self._steps += 1
        self._mean += (1 - first) * (slope - self._mean)
        self._square += (1 - second) * (slope**2 - self._square)
        spread = np.sqrt(self._square / (1 - second**self._steps)) + 1e-8
        self.values -= rate / (1 - first**self._steps) * self._mean / spread

    def scorer(self, run: int) -> Linear | Network:
        weights = [W[run].T.astype(float) for W, _ in self._layers]
        biases = [b[run, :, 0].astype(float) for _, b in self._layers]
        return (
            Network(weights, biases) if biases[1:] else Linear(weights[0][:, 0], biases[0].item())
        )
