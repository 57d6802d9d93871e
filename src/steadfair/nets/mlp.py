"""Dense ReLU networks in JAX. With no hidden layer, the network is a linear model."""

from collections.abc import Callable, Sequence
from itertools import pairwise

import jax
import jax.numpy as jnp
import numpy as np

from steadfair.core.scorers import Linear, Network

Layers = list[tuple[jax.Array, jax.Array]]


def init_layers(key: jax.Array, sizes: Sequence[int]) -> Layers:
    """Weights and biases for `sizes` = (inputs, *hidden, outputs); a classifier has one output.

    Hidden layers get He's scale. The last starts at zero, so that training starts from "don't
    know" and a linear model does not depend on the key.
    """
    layers = []
    for depth, (inputs, outputs) in enumerate(pairwise(sizes[:-1])):
        draw = jax.random.normal(jax.random.fold_in(key, depth), (inputs, outputs))
        layers.append((draw * (2.0 / inputs) ** 0.5, jnp.zeros(outputs)))
    return [*layers, (jnp.zeros((sizes[-2], sizes[-1])), jnp.zeros(sizes[-1]))]


def forward(layers: Layers, X: jax.Array) -> jax.Array:
    """One logit for each row."""
    for W, b in layers[:-1]:
        X = jax.nn.relu(X @ W + b)
    W, b = layers[-1]
    return (X @ W + b)[..., 0]


def adam(
    gradient: Callable[[Layers, int], Layers], layers: Layers, rate: float, steps: int
) -> Layers:
    """Adam (Kingma and Ba, 2015) with its usual constants, and a rate that falls evenly to 0."""

    def update(step: int, state: tuple[Layers, Layers, Layers]) -> tuple[Layers, Layers, Layers]:
        layers, means, squares = state
        slopes = gradient(layers, step)
        means = jax.tree.map(lambda m, g: 0.9 * m + 0.1 * g, means, slopes)
        squares = jax.tree.map(lambda v, g: 0.999 * v + 0.001 * g**2, squares, slopes)

        def moved(w: jax.Array, m: jax.Array, v: jax.Array) -> jax.Array:
            m, v = m / (1 - 0.9 ** (step + 1)), v / (1 - 0.999 ** (step + 1))
            return w - rate * (1.0 - step / steps) * m / (jnp.sqrt(v) + 1e-8)

        return jax.tree.map(moved, layers, means, squares), means, squares

    zeros = jax.tree.map(jnp.zeros_like, layers)
    return jax.lax.fori_loop(0, steps, update, (layers, zeros, zeros))[0]


def to_scorer(layers: Layers) -> Linear | Network:
    """The same function in NumPy and double precision."""
    weights = [np.asarray(W, dtype=np.float64) for W, _ in layers]
    biases = [np.asarray(b, dtype=np.float64) for _, b in layers]
    if len(layers) == 1:
        return Linear(weights[0][:, 0], float(biases[0][0]))
    return Network(weights, biases)
