"""The kernel-density classifier of Cho, Hwang and Suh (2020)."""

import jax
import jax.numpy as jnp
import optax

from steadfair.nets.mlp import Layers, forward
from steadfair.poison.case import Case
from steadfair.poison.descent import (
    Fairness,
    View,
    cross_entropy,
    fairness_grid,
    train_sweep,
)
from steadfair.poison.settings import Learning
from steadfair.poison.sweep import Sweep

BANDWIDTH = 0.1
HUBER_DELTA = 0.02
GRID = fairness_grid(0.015, 2.0)


def acceptance(logits: jax.Array) -> jax.Array:
    """Φ((ŷ − ½)/h), whose mean is the mass above ½ of a Gaussian kernel estimate of ŷ's density."""
    return 0.5 + 0.5 * jax.lax.erf((jax.nn.sigmoid(logits) - 0.5) / (BANDWIDTH * 2**0.5))


def penalty(accepted: jax.Array, members: jax.Array) -> jax.Array:
    """Σ over groups of Huber(the group's rate − the overall rate), averaged over the strata."""
    hits, totals = members @ accepted, members.sum(axis=-1)
    overall = hits.sum(axis=1, keepdims=True) / (totals.sum(axis=1, keepdims=True) + 1e-12)
    distance = jnp.where(totals > 0, hits / (totals + 1e-12) - overall, 0.0)
    return optax.huber_loss(distance, delta=HUBER_DELTA).sum(axis=1).mean() / HUBER_DELTA


def objective(
    layers: Layers, state: tuple[()], fairness: Fairness, views: tuple[View, ...]
) -> tuple[jax.Array, tuple[()]]:
    """The penalty is on the first view's rows, and the cross-entropy on the last's."""
    logits = forward(layers, views[0].X)
    unfairness = penalty(fairness.decision(acceptance(logits), logits), views[0].members)
    return fairness.mix(cross_entropy(layers, views[-1]), unfairness), state


def sweep(case: Case, learning: Learning, places: range, clean_only: bool = False) -> Sweep:
    return train_sweep(case, learning, objective, GRID, places, clean_only)
