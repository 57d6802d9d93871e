"""The compiled training loop that all methods share: Adam, for many runs at once."""

from collections.abc import Callable
from functools import partial
from operator import itemgetter
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax

from steadfair.core.scorers import Scorer
from steadfair.metrics.acceptance import STRATA, cells
from steadfair.nets.mlp import Layers, forward, init_layers, to_scorer
from steadfair.poison.problem import Problem, Rows
from steadfair.poison.sweep import RUNS, Sweep

BATCH = 4096


class Batch(NamedTuple):
    """Rows as an objective sees them."""

    X: jax.Array
    target: jax.Array  # the probability that the label is favourable
    group: jax.Array
    cell: jax.Array
    mass: jax.Array  # each row's weight in a mean over the whole table


class Feed(NamedTuple):
    """A table, and the rows that each step takes from it (None for all of them)."""

    table: Batch
    draws: jax.Array | None
    shares: jax.Array  # (strata, groups): each cell's share of the table
    size: jax.Array  # the rows that are not padding


class View(NamedTuple):
    """One step's rows, with the facts of the whole table that an objective needs."""

    X: jax.Array
    target: jax.Array
    group: jax.Array
    mass: jax.Array
    members: jax.Array  # (strata, groups, rows): a row's mass in its own cell, 0 elsewhere
    shares: jax.Array
    size: jax.Array


# (parameters, state, this run's setting, views) → (loss, next state). A method keeps its
# discriminators in the state, and trains them itself.
Objective = Callable[[Any, Any, Any, tuple[View, ...]], tuple[jax.Array, Any]]


def _room(count: int, least: int) -> int:
    """`count` rounded up by at most an eighth, so that similar tables share their compiled code."""
    grain = 2 ** max(0, count.bit_length() - 4)
    return max(least, -(-count // grain) * grain)


def _padded(column: np.ndarray, length: int, fill: int = 0) -> np.ndarray:
    return np.pad(column, (0, length - len(column)), constant_values=fill)


def layer_sizes(problem: Problem) -> tuple[int, ...]:
    return (_room(problem.train.X.shape[1], 16), *problem.hidden, 1)


def feed(problem: Problem, rows: Rows, target: np.ndarray | None = None) -> Feed:
    """`rows` in training's units, padded with rows of no mass and columns of zeros."""
    cell = cells(rows.y, rows.groups, problem.n_groups, problem.notion)
    counts = np.bincount(cell + 1, minlength=STRATA[problem.notion] * problem.n_groups + 1)
    length = _room(len(rows), 256)
    X = np.zeros((length, layer_sizes(problem)[0]), dtype=np.float32)
    X[: len(rows), : rows.X.shape[1]] = problem.scaling.apply(rows.X)
    table = Batch(
        *jax.device_put(
            (
                X,
                _padded((rows.y > 0 if target is None else target).astype(np.float32), length),
                _padded(rows.groups, length, -1),
                _padded(cell, length, -1),
                _padded(np.full(len(rows), 1 / len(rows)), length),
            )
        )
    )
    shares = counts[1:].reshape(-1, problem.n_groups) / len(rows)
    return Feed(table, None, *jax.device_put((shares, float(len(rows)))))


def batched(problem: Problem, source: Feed, batch: int = BATCH) -> Feed:
    """The same table in random mini-batches, unless it fits in one."""
    length, size = len(source.table.X), int(source.size)
    if length <= batch:
        return source
    # Half the draws go evenly to the cells, so that a small group has a rate in every batch.
    cell = np.asarray(source.table.cell)[:size] + 1
    counts = np.bincount(cell)
    chance = 0.5 / size + 0.5 / (np.count_nonzero(counts) * counts[cell])
    rng = np.random.default_rng(problem.seed)
    drawn = np.repeat(np.arange(size), rng.multinomial(problem.steps * batch, chance))
    draws, mass = rng.permutation(drawn).reshape(-1, batch), 1 / (size * batch * chance)
    table = source.table._replace(mass=jax.device_put(_padded(mass, length)))
    return source._replace(table=table, draws=jax.device_put(draws))


def view(source: Feed, step: jax.Array | int) -> View:
    rows, shares = source.table, source.shares
    if source.draws is not None:
        drawn = source.draws[step]
        rows = jax.tree.map(lambda column: column[drawn], rows)
    members = (jnp.arange(shares.size).reshape(*shares.shape, 1) == rows.cell) * rows.mass
    return View(rows.X, rows.target, rows.group, rows.mass, members, shares, source.size)


def ridge(layers: Layers) -> jax.Array:
    """A unit Gaussian prior on the weights, as in scikit-learn's C = 1."""
    return 0.5 * jnp.array([jnp.sum(W**2) for W, _ in layers]).sum()


def log_loss(layers: Layers, rows: View) -> jax.Array:
    logits = forward(layers, rows.X)
    return rows.mass @ (softplus(logits) - rows.target * logits)


def cross_entropy(layers: Layers, rows: View) -> jax.Array:
    """The mean log loss, with the prior."""
    return log_loss(layers, rows) + ridge(layers) / rows.size


@jax.custom_jvp
def softplus(x: jax.Array) -> jax.Array:
    """log(1 + eˣ). Its slope is spelt out so that training never evaluates the logarithm."""
    return jax.nn.softplus(x)


softplus.defjvps(lambda tangent, _, x: tangent * jax.nn.sigmoid(x))


def adam(rate: float, steps: int) -> optax.GradientTransformation:
    # The short memory forgets the large early gradients of a heavy penalty.
    return optax.adam(optax.cosine_decay_schedule(rate, steps), b2=0.98)


def advance(
    objective: Objective,
    optimiser: optax.GradientTransformation,
    setting: Any,
    feeds: tuple[Feed, ...],
    carry: tuple[Any, Any, Any],
    step: jax.Array | int,
) -> tuple[Any, Any, Any]:
    """One step of one run."""
    params, state, moments = carry
    views = tuple(view(source, step) for source in feeds)
    slope, state = jax.grad(objective, has_aux=True)(params, state, setting, views)
    updates, moments = optimiser.update(slope, moments)
    return optax.apply_updates(params, updates), state, moments


@partial(jax.jit, static_argnames=("objective", "start", "sizes", "steps", "rate"))
def descend(
    objective: Objective,
    start: Callable[[jax.Array, tuple[int, ...], Any, tuple[Feed, ...]], tuple[Any, Any]],
    sizes: tuple[int, ...],
    seed: int,
    settings: Any,
    feeds: tuple[Feed, ...],
    steps: int,
    rate: float,
) -> tuple[Any, Any]:
    """Train one run for each of `settings`, and stack their final parameters and states."""
    optimiser = adam(rate, steps)

    def run(setting: Any) -> tuple[Any, Any]:
        params, state = start(jax.random.key(seed), sizes, setting, feeds)
        one_step = partial(advance, objective, optimiser, setting, feeds)
        carry = params, state, optimiser.init(params)
        return jax.lax.fori_loop(0, steps, lambda step, carry: one_step(carry, step), carry)[:2]

    return jax.vmap(run)(settings)


def fresh_layers(key: jax.Array, sizes: tuple[int, ...], *_: Any) -> tuple[Layers, tuple[()]]:
    """The start of a method that keeps no state."""
    return init_layers(key, sizes), ()


def learning_rate(problem: Problem) -> float:
    return 0.02 if problem.hidden else 0.1


class Fairness(NamedTuple):
    """One run's setting in a sweep, or every run's, stacked."""

    weight: Any  # λ
    counted: Any
    robustness: Any = None  # λ₂, for a method that has one

    def decision(self, soft: jax.Array, logits: jax.Array) -> jax.Array:
        """`soft`; or, in a counted run, the hard decision with the slope of `soft`."""
        return soft + self.counted * jax.lax.stop_gradient((logits > 0) - soft)

    def mix(self, loss: jax.Array, penalty: jax.Array) -> jax.Array:
        return (1 - self.weight) * loss + self.weight * penalty


def fairness_grid(lightest: float, heaviest: float) -> Fairness:
    """λ = 0, then 15 values whose odds λ/(1 − λ) rise geometrically between the two given.

    A second round goes on to a hundred times the heaviest. Equal smoothed rates can leave a counted
    gap of several points, which no weight removes. So the runs from the twelfth on are counted:
    they are there for the bounds that the others cannot meet.
    """
    first = np.geomspace(lightest, heaviest, RUNS - 1)
    odds = np.r_[0.0, first, heaviest * np.geomspace(1, 100, RUNS + 1)[1:]]
    return Fairness(odds / (1 + odds), np.arange(2 * RUNS) >= 11)


def train_sweep(
    problem: Problem,
    objective: Objective,
    grid: Fairness,
    feeds: tuple[Feed, ...],
    *,
    start: Callable[..., tuple[Layers, Any]] = fresh_layers,
    pace: float = 1.0,
) -> Sweep:
    """Train a classifier for each fairness weight, a round at a time until one meets the bound."""
    if problem.only is not None:
        grid = jax.tree.map(itemgetter([problem.only]), grid)
    sizes, rate = layer_sizes(problem), pace * learning_rate(problem)
    scorers: list[Scorer] = []
    while True:
        settings = jax.tree.map(itemgetter(slice(len(scorers), len(scorers) + RUNS)), grid)
        stacked, _ = jax.device_get(
            descend(objective, start, sizes, problem.seed, settings, feeds, problem.steps, rate)
        )
        for run in range(len(settings.weight)):
            scorers.append(problem.scaling.undo(to_scorer([(W[run], b[run]) for W, b in stacked])))
        sweep = Sweep.measure(problem, grid.weight[: len(scorers)], scorers)
        if len(scorers) == len(grid.weight) or not (sweep.gaps > problem.max_gap).all():
            return sweep
