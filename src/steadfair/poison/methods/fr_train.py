"""FR-Train (Roh, Lee, Whang and Suh, 2020): `mi`, plus a discriminator that knows clean rows.

The second discriminator, the critic, estimates I(V; X, Z, Ŷ), where V says whether a row is a clean
one with its label or a training row with the predicted label.
"""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax

from steadfair.nets.mlp import Layers, forward, init_layers, outputs
from steadfair.poison.case import Case
from steadfair.poison.descent import (
    Fairness,
    Feed,
    View,
    cross_entropy,
    fairness_grid,
    ridge,
    softplus,
    train_sweep,
)
from steadfair.poison.methods import mi
from steadfair.poison.settings import Learning
from steadfair.poison.sweep import Sweep

SHARPNESS = 3.0
GRID = fairness_grid(0.03, 20.0)
PACE = 0.3  # the classifier learns slowly, so that the critic keeps up
CRITIC_BATCH = 256
CRITIC_HIDDEN = 8
CRITIC_OPTIMISER = optax.adam(0.02, b1=0.5)


class Rivals(NamedTuple):
    discriminator: jax.Array
    critic: Layers
    critic_moments: Any


def _verdicts(critic: Layers, rows: View) -> tuple[jax.Array, jax.Array]:
    """The critic's log-odds that each row is clean, were its label favourable, and were it not."""
    groups = jax.nn.one_hot(rows.group, rows.shares.shape[1]).reshape(len(rows.X), -1)
    both = outputs(critic, jnp.concatenate([rows.X, groups], axis=1))
    return both[:, 0] + both[:, 1], both[:, 0] - both[:, 1]


def disclosure(critic: Layers, predicted: jax.Array, train: View, clean: View) -> jax.Array:
    """The critic's lower bound on I(V; X, Z, Ŷ), with both kinds of row equally likely.

    The critic only ever judges 0/1 labels, weighted by the `predicted` probability. Shown the
    probability itself, it would tell the two kinds apart by that alone.
    """
    yes, no = _verdicts(critic, train)
    missed_train = train.mass @ (predicted * softplus(yes) + (1 - predicted) * softplus(no))
    yes, no = _verdicts(critic, clean)
    missed_clean = clean.mass @ softplus(-jnp.where(clean.target > 0, yes, no))
    return jnp.log(2.0) - 0.5 * (missed_train + missed_clean)


def start(key: jax.Array, sizes: tuple[int, ...], feeds: tuple[Feed, ...]) -> tuple[Layers, Rivals]:
    shares = feeds[0].shares
    key, critic_key = jax.random.split(key)
    inputs = sizes[0] + shares.shape[1] * feeds[0].table.group.shape[1]
    critic = init_layers(critic_key, (inputs, CRITIC_HIDDEN, 2))
    rivals = Rivals(mi.blind_discriminator(shares), critic, CRITIC_OPTIMISER.init(critic))
    return init_layers(key, sizes), rivals


def objective(
    layers: Layers, rivals: Rivals, fairness: Fairness, views: tuple[View, ...]
) -> tuple[jax.Array, Rivals]:
    train, sample, clean = views
    output = mi.decision(forward(layers, train.X), fairness)
    leak, discriminator = mi.contest(rivals.discriminator, output, train)

    predicted = jax.nn.sigmoid(SHARPNESS * forward(layers, sample.X))
    fixed = jax.lax.stop_gradient(predicted)
    slope = jax.grad(lambda critic: -disclosure(critic, fixed, sample, clean))(rivals.critic)
    updates, moments = CRITIC_OPTIMISER.update(slope, rivals.critic_moments)
    critic = optax.apply_updates(rivals.critic, updates)

    # This term fits the few clean rows, so it gets the prior that a fit to them alone would have.
    unlikeness = disclosure(rivals.critic, predicted, sample, clean) + ridge(layers) / clean.size
    loss = (1 - fairness.robustness) * cross_entropy(
        layers, train
    ) + fairness.robustness * unlikeness
    return fairness.mix(loss, leak), Rivals(discriminator, critic, moments)


def sweep(case: Case, learning: Learning, places: range) -> Sweep:
    grid = GRID._replace(robustness=np.full(len(GRID.weight), learning.robustness))
    return train_sweep(
        case, learning, objective, grid, places, True, start=start, pace=PACE, few=CRITIC_BATCH
    )
