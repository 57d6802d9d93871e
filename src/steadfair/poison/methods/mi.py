"""The mutual-information classifier of Cho, Hwang and Suh (2020).

It minimises (1 − λ)·cross-entropy + λ·I(Z; Ŷ), or I(Z; Ŷ | Y) for equalised odds, where
I(Z; Ŷ) = max over D of E[log D(z | ŷ)] + H(Z). D is a softmax regression in each stratum.
"""

import jax
import jax.numpy as jnp

from steadfair.nets.mlp import Layers, forward, init_layers
from steadfair.poison.case import Case
from steadfair.poison.descent import (
    Fairness,
    Feed,
    View,
    cross_entropy,
    fairness_grid,
    train_sweep,
)
from steadfair.poison.settings import Learning
from steadfair.poison.sweep import Sweep

SHARPNESS = 4.0
GRID = fairness_grid(0.1, 30.0)


def _information_in_stratum(
    discriminator: jax.Array, output: jax.Array, members: jax.Array, shares: jax.Array
) -> jax.Array:
    # Sums are written as matrix products, which XLA runs several times faster on a CPU.
    mass, totals = members.sum(axis=0), members.sum(axis=1)
    total = totals.sum() + 1e-12
    centred = output - mass @ output / total
    standard = centred * jax.lax.rsqrt(mass @ centred**2 / total + 1e-4)
    slopes, intercepts = discriminator
    # log D(z | ŷ) − log P(z) = e_z − log Σ_g P(g)·exp(e_g), with e_g = slope_g·ŷ + intercept_g
    prior = shares / (shares.sum() + 1e-12)
    evidence = slopes[:, None] * standard + intercepts[:, None]
    normaliser = jnp.log(prior @ jnp.exp(evidence) + 1e-30)
    return slopes @ (members @ standard) + intercepts @ totals - mass @ normaliser


def information(discriminator: jax.Array, output: jax.Array, rows: View) -> jax.Array:
    """The discriminator's lower bound on the mutual information, in nats."""
    strata = zip(discriminator, rows.members, rows.shares, strict=True)
    return jnp.sum(jnp.array([_information_in_stratum(d, output, *cells) for d, *cells in strata]))


def contest(discriminator: jax.Array, output: jax.Array, rows: View) -> tuple[jax.Array, jax.Array]:
    """The estimate of the information, and the discriminator after one step up it."""
    slope = jax.grad(information)(discriminator, jax.lax.stop_gradient(output), rows)
    # On a standardised input a cell's curvature is about its share, so this is half a Newton step.
    step = jnp.clip(0.5 * slope / (rows.shares[:, None] + 1e-12), -0.25, 0.25)
    return information(discriminator, output, rows), jnp.clip(discriminator + step, -4, 4)


def blind_discriminator(shares: jax.Array) -> jax.Array:
    """(strata, 2, groups): slopes and intercepts with which D(z | ŷ) is the prior."""
    return jnp.zeros((len(shares), 2, shares.shape[1]))


def decision(logits: jax.Array, fairness: Fairness) -> jax.Array:
    """What the discriminator sees: near the hard decision, but with a slope."""
    return fairness.decision(jax.nn.sigmoid(SHARPNESS * logits), logits)


def start(
    key: jax.Array, sizes: tuple[int, ...], feeds: tuple[Feed, ...]
) -> tuple[Layers, jax.Array]:
    return init_layers(key, sizes), blind_discriminator(feeds[0].shares)


def objective(
    layers: Layers, discriminator: jax.Array, fairness: Fairness, views: tuple[View, ...]
) -> tuple[jax.Array, jax.Array]:
    (train,) = views
    output = decision(forward(layers, train.X), fairness)
    leak, discriminator = contest(discriminator, output, train)
    return fairness.mix(cross_entropy(layers, train), leak), discriminator


def sweep(case: Case, learning: Learning, places: range) -> Sweep:
    return train_sweep(case, learning, objective, GRID, places, start=start)
