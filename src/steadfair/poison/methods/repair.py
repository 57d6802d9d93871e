"""Model the tampering, then train `kde` on the labels that the rows most likely had.

The true label t is +1 with probability σ(s), where s is the classifier's score. It was flipped with
probability σ(a + b·t·s), with an a and a b ≥ 0 for each group and true label.

An attack of another form can mislead this model, so the clean rows have the last word: where they
reject it, its labels are mixed with the predictions of a model of the clean rows alone.
"""

from dataclasses import replace
from itertools import product
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from steadfair.core.scorers import Scorer
from steadfair.data.folds import stratified_folds
from steadfair.nets.mlp import Layers, forward, init_layers
from steadfair.poison.descent import (
    Feed,
    View,
    batched,
    cross_entropy,
    descend,
    feed,
    layer_sizes,
    learning_rate,
    log_loss,
    ridge,
    view,
)
from steadfair.poison.methods import kde, plain
from steadfair.poison.problem import Problem, Rows
from steadfair.poison.sweep import Sweep

CLEAN_WEIGHT = 3.0
FLIP_CAP = 0.3
# In nats. Without a price, flips would explain away whatever the classifier fits badly.
FLIP_PRICE = 0.02
WARM_STEPS = 50
VETO = 2.0  # standard errors
# Standard errors too. More than VETO, as a model that is right but too sure would often fail at 2.
DOUBT = 3.0
FOLDS = 5


class Start(NamedTuple):
    """Where a run begins, or every run, stacked."""

    trust: np.ndarray  # warm up on: 1 the training labels, −1 their opposite, 0 the clean rows
    a: np.ndarray
    b: np.ndarray


_GUESSES = [(-3.0, 0.3), (-3.0, 3.0), (-6.0, 5.0)]
STARTS = Start(*np.array([(trust, *ab) for trust, ab in product((0, -1), _GUESSES)]).T)


class Tampering(NamedTuple):
    layers: Layers
    # (true label +1 then −1, groups + 1). Column 0 serves the rows with no group.
    a: jax.Array
    b: jax.Array


def _chances(model: Tampering, rows: View) -> tuple[jax.Array, jax.Array, jax.Array]:
    """Each row's chance of showing its label rightly, of showing it wrongly, and of any flip."""
    s = forward(model.layers, rows.X)
    groups = jax.nn.one_hot(rows.group + 1, model.a.shape[1], axis=0)
    a, b = model.a, jnp.abs(model.b)
    up = jax.nn.sigmoid(s)
    lost_up = up * jax.nn.sigmoid(a[0] @ groups + (b[0] @ groups) * s)
    lost_down = (1 - up) * jax.nn.sigmoid(a[1] @ groups - (b[1] @ groups) * s)
    shows_up = rows.target > 0
    kept = jnp.where(shows_up, up - lost_up, 1 - up - lost_down)
    return kept + 1e-6, jnp.where(shows_up, lost_down, lost_up), lost_up + lost_down


def misfit(model: Tampering, train: View, clean: View) -> jax.Array:
    """The negative log posterior of both tables, over the number of training rows."""
    kept, flipped, any_flip = _chances(model, train)
    flip_rate = train.mass @ any_flip
    prior = ridge(model.layers) + 0.02 * jnp.sum((model.a + 4) ** 2 + model.b**2)
    clean_loss = CLEAN_WEIGHT * clean.size * log_loss(model.layers, clean)
    return (
        -train.mass @ jnp.log(kept + flipped)
        + (clean_loss + prior) / train.size
        + FLIP_PRICE * flip_rate
        + 10 * jax.nn.relu(flip_rate - FLIP_CAP) ** 2
    )


def start(
    key: jax.Array, sizes: tuple[int, ...], guess: Start, feeds: tuple[Feed, ...]
) -> tuple[Tampering, int]:
    ones = jnp.ones((2, feeds[0].shares.shape[1] + 1))
    return Tampering(init_layers(key, sizes), guess.a * ones, guess.b * ones), 0


def objective(
    model: Tampering, step: jax.Array, guess: Start, views: tuple[View, ...]
) -> tuple[jax.Array, jax.Array]:
    train, clean = views

    def warm_up() -> jax.Array:
        told = train._replace(target=0.5 + guess.trust * (train.target - 0.5))
        losses = cross_entropy(model.layers, clean), cross_entropy(model.layers, told)
        return jnp.where(guess.trust == 0, *losses)

    return jax.lax.cond(step < WARM_STEPS, warm_up, lambda: misfit(model, train, clean)), step + 1


@jax.jit
def _judge(models: Tampering, feeds: tuple[Feed, Feed]) -> tuple[jax.Array, ...]:
    """For each run: its misfit, its score on each clean row, and each training row's suspicion."""
    train, clean = (view(source, 0) for source in feeds)

    def one(model: Tampering) -> tuple[jax.Array, ...]:
        kept, flipped, _ = _chances(model, train)
        return (
            misfit(model, train, clean),
            forward(model.layers, clean.X),
            flipped / (kept + flipped),
        )

    return jax.lax.map(one, models)


def _sigmoid(scores: np.ndarray) -> np.ndarray:
    return 0.5 + 0.5 * np.tanh(0.5 * scores)


def best_run(misfits: np.ndarray, clean_losses: np.ndarray) -> int:
    """The run that fits best, among those that the clean rows do not reject.

    The attacker wrote the training labels, and they outnumber the clean rows, so the likelihood
    alone can be led anywhere. A run is out if another beats it clearly on the clean rows.
    """
    excess = clean_losses - clean_losses[clean_losses.sum(axis=1).argmin()]
    rejected = excess.mean(axis=1) > VETO * excess.std(axis=1) / np.sqrt(excess.shape[1])
    return int(np.where(rejected, np.inf, misfits).argmin())


def model_tampering(problem: Problem) -> tuple[np.ndarray, np.ndarray]:
    """Each training row's chance of a flipped label, and each clean row's margin y·s."""
    feeds = feed(problem, problem.train), feed(problem, problem.clean)
    sizes, rate = layer_sizes(problem), 2 * learning_rate(problem)
    batches = tuple(batched(problem, source) for source in feeds)
    models, _ = descend(objective, start, sizes, problem.seed, STARTS, batches, problem.steps, rate)
    misfits, scores, wrong = jax.device_get(_judge(models, feeds))
    margins = problem.clean.y * scores[:, : len(problem.clean)].astype(np.float64)
    best = best_run(misfits, np.logaddexp(0, -margins))
    return wrong[best, : len(problem.train)].astype(np.float64), margins[best]


def reliance(repaired: np.ndarray, alone: np.ndarray) -> float:
    """The weight α of the repaired labels, against a model of the clean rows alone.

    The arguments are the chances that each gives to the clean rows' labels. α maximises the
    likelihood of their mixture, but stays at 1 unless a likelihood-ratio test rejects that.
    """
    weights = np.linspace(0, 1, 21)
    fits = np.array([np.log(a * repaired + (1 - a) * alone + 1e-6).sum() for a in weights])
    return float(weights[fits.argmax()]) if 2 * (fits.max() - fits[-1]) > DOUBT**2 else 1.0


def sweep(problem: Problem) -> Sweep:
    train, clean = problem.train, problem.clean

    def learnt_from(rows: Rows) -> Scorer:
        return plain.sweep(replace(problem, train=rows, only=None)).scorers[0]

    wrong, margins = model_tampering(problem)
    labels = np.where(wrong > 0.5, -train.y, train.y)
    fold, held_out = stratified_folds(clean.y, FOLDS, problem.seed), np.zeros(len(clean))
    for held in (fold == each for each in np.unique(fold)):
        held_out[held] = clean.y[held] * learnt_from(clean.take(~held)).score(clean.X[held])
    alpha = reliance(_sigmoid(margins), _sigmoid(held_out))
    if alpha < 1:
        wrong = alpha * wrong + (1 - alpha) * _sigmoid(-train.y * learnt_from(clean).score(train.X))
    target = np.where(train.y > 0, 1 - wrong, wrong)
    trained = kde.sweep(replace(problem, train=train.relabel(labels)), target)
    return replace(trained, suspicion=wrong, reliance=alpha)
