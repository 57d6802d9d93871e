"""The compiled training loop that all methods share: Adam, for many runs at once."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax

from steadfair.metrics.acceptance import STRATA, cells
from steadfair.nets.mlp import Layers, forward, init_layers, to_scorer
from steadfair.poison.problem import Problem, Rows
from steadfair.poison.sweep import Sweep

STEPS = 300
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

    @property
    def size(self) -> int:
        return len(self.table.X)


class View(NamedTuple):
    """One step's rows, with the facts of the whole table that an objective needs."""

    X: jax.Array
    target: jax.Array
    group: jax.Array
    mass: jax.Array
    members: jax.Array  # (strata, groups, rows): a row's mass in its own cell, 0 elsewhere
    shares: jax.Array
    size: int


# (parameters, state, this run's setting, views) → (loss, next state). A method keeps its
# discriminators in the state, and trains them itself.
Objective = Callable[[Any, Any, Any, tuple[View, ...]], tuple[jax.Array, Any]]


def feed(
    problem: Problem,
    rows: Rows,
    *,
    target: np.ndarray | None = None,
    steps: int = STEPS,
    batch: int = BATCH,
) -> Feed:
    """Feed `rows` whole if they fit in one batch, and else in random mini-batches."""
    cell = cells(rows.y, rows.groups, problem.n_groups, problem.notion)
    counts = np.bincount(cell + 1, minlength=STRATA[problem.notion] * problem.n_groups + 1)
    mass, draws = np.full(len(rows), 1 / len(rows)), None
    if len(rows) > batch:
        # Half the draws go evenly to the cells, so that a small group has a rate in every batch.
        chance = 0.5 * mass + 0.5 / (np.count_nonzero(counts) * counts[cell + 1])
        rng = np.random.default_rng(problem.seed)
        draws = jax.device_put(rng.choice(len(rows), (steps, batch), p=chance))
        mass = mass / (batch * chance)
    target = rows.y > 0 if target is None else target
    table = (problem.scaling.apply(rows.X), target.astype(np.float32), rows.groups, cell, mass)
    shares = counts[1:].reshape(-1, problem.n_groups) / len(rows)
    return Feed(Batch(*jax.device_put(table)), draws, jax.device_put(shares))


def view(source: Feed, step: jax.Array | int) -> View:
    rows, shares = source.table, source.shares
    if source.draws is not None:
        drawn = source.draws[step]
        rows = jax.tree.map(lambda column: column[drawn], rows)
    members = (jnp.arange(shares.size).reshape(*shares.shape, 1) == rows.cell) * rows.mass
    return View(rows.X, rows.target, rows.group, rows.mass, members, shares, source.size)


def whole(source: Feed) -> View:
    """Every row at once."""
    table = source.table._replace(mass=jnp.full(source.size, 1 / source.size))
    return view(Feed(table, None, source.shares), 0)


def ridge(layers: Layers) -> jax.Array:
    """A unit Gaussian prior on the weights, as in scikit-learn's C = 1."""
    return 0.5 * sum(jnp.sum(W**2) for W, _ in layers)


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


def layer_sizes(problem: Problem) -> tuple[int, ...]:
    return (problem.train.X.shape[1], *problem.hidden, 1)


def learning_rate(problem: Problem) -> float:
    return 0.02 if problem.hidden else 0.1


class Fairness(NamedTuple):
    """One run's setting in a sweep, or every run's, stacked."""

    weight: Any  # λ
    counted: Any

    def decision(self, soft: jax.Array, logits: jax.Array) -> jax.Array:
        """`soft`; or, in a counted run, the hard decision with the slope of `soft`."""
        return soft + self.counted * jax.lax.stop_gradient((logits > 0) - soft)

    def mix(self, loss: jax.Array, penalty: jax.Array) -> jax.Array:
        return (1 - self.weight) * loss + self.weight * penalty


def fairness_grid(lightest: float, heaviest: float) -> Fairness:
    """λ = 0, then 15 values whose odds λ/(1 − λ) rise geometrically between the two given.

    Equal smoothed rates can leave a counted gap of several points, which no weight removes. So the
    five heaviest runs are counted: they are there for the bounds that the others cannot meet.
    """
    odds = np.r_[0.0, np.geomspace(lightest, heaviest, 15)]
    return Fairness(odds / (1 + odds), np.arange(16) >= 11)


def train_sweep(
    problem: Problem,
    objective: Objective,
    grid: Fairness,
    feeds: tuple[Feed, ...],
    *,
    start: Callable[..., tuple[Layers, Any]] = fresh_layers,
    steps: int = STEPS,
    pace: float = 1.0,
) -> Sweep:
    """Train a classifier for each fairness weight, and measure each on the training rows."""
    rate = pace * learning_rate(problem)
    stacked, _ = jax.device_get(
        descend(objective, start, layer_sizes(problem), problem.seed, grid, feeds, steps, rate)
    )
    runs = [[(W[run], b[run]) for W, b in stacked] for run in range(len(grid.weight))]
    scorers = [problem.scaling.undo(to_scorer(layers)) for layers in runs]
    return Sweep.measure(problem, grid.weight, list(scorers))
