"""The compiled training loop that all methods share: Adam, for many runs at once."""

from collections.abc import Callable
from functools import partial
from operator import itemgetter
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax

from steadfair.data.sample import Sample
from steadfair.metrics.acceptance import STRATA, cells
from steadfair.nets.mlp import Layers, forward, init_layers, to_scorer
from steadfair.poison.case import Case
from steadfair.poison.scaling import relative_weights
from steadfair.poison.settings import BATCH, MOST_STEPS, RUNS, Learning
from steadfair.poison.sweep import Sweep


class Batch(NamedTuple):
    """Rows as an objective sees them."""

    X: jax.Array
    target: jax.Array  # the probability that the label is favourable
    group: jax.Array  # (rows, attributes)
    cell: jax.Array  # (rows, attributes)
    mass: jax.Array  # each row's weight in a mean over the whole table


class Feed(NamedTuple):
    """A table, and the rows that each step takes from it (None for all of them)."""

    table: Batch
    draws: jax.Array | None
    shares: jax.Array  # (strata, groups): each cell's share. Each attribute has its own strata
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
    widths = [(0, length - len(column)), (0, 0)][: column.ndim]
    return np.pad(column, widths, constant_values=fill)


def steps_for(steps: int, y: np.ndarray) -> int:
    """Up to ten times as many where one label is under a tenth of the rows: its weights must
    grow large, and their slope is small."""
    rarer = max(min(np.mean(y > 0), np.mean(y < 0)), 0.015)
    return min(steps * max(1, round(0.15 / rarer)), MOST_STEPS)


def feed(case: Case, rows: Sample[np.ndarray], notion: str, soft: np.ndarray | None = None) -> Feed:
    """`rows` in training's units, padded with rows of no mass and columns of zeros."""
    most = max(1, *(len(groups.names) for groups in rows.attributes))
    cell = np.column_stack([cells(rows.y, each.codes, most, notion) for each in rows.attributes])
    mass, length = relative_weights(rows) / len(rows), _room(len(rows), 256)
    shares = [np.bincount(each + 1, mass, STRATA[notion] * most + 1)[1:] for each in cell.T]
    X = np.zeros((length, _room(rows.X.shape[1], 16)), dtype=np.float32)
    X[: len(rows), : rows.X.shape[1]] = case.scaling.apply(rows.X)
    table = Batch(
        *jax.device_put(
            (
                X,
                _padded((rows.y > 0 if soft is None else soft).astype(np.float32), length),
                _padded(np.column_stack([each.codes for each in rows.attributes]), length, -1),
                _padded(cell, length, -1),
                _padded(mass, length),
            )
        )
    )
    return Feed(table, None, *jax.device_put((np.reshape(shares, (-1, most)), float(len(rows)))))


def batched(source: Feed, batch: int, steps: int, seed: int) -> Feed:
    """The same table in random mini-batches, unless it fits in one."""
    length, size = len(source.table.X), int(source.size)
    if length <= batch:
        return source
    # Half the draws go evenly to the cells, so that a small group has a rate in every batch.
    mass = np.asarray(source.table.mass)[:size].astype(float)
    within = [
        mass / (np.bincount(cell, mass)[cell] + 1e-30)
        for cell in np.asarray(source.table.cell)[:size].T + 1
    ]
    chance = 0.5 * mass / mass.sum() + 0.5 * np.sum(within, axis=0) / np.sum(within)
    rng = np.random.default_rng(seed)
    drawn = np.repeat(np.arange(size), rng.multinomial(steps * batch, chance))
    draws, mass = rng.permutation(drawn).reshape(-1, batch), mass / (batch * chance + 1e-30)
    table = source.table._replace(mass=jax.device_put(_padded(mass, length)))
    return source._replace(table=table, draws=jax.device_put(draws))


def view(source: Feed, step: jax.Array | int) -> View:
    rows, shares = source.table, source.shares
    if source.draws is not None:
        drawn = source.draws[step]
        rows = jax.tree.map(lambda column: column[drawn], rows)
    inside = jnp.arange(shares.size // rows.cell.shape[1])[:, None] == rows.cell.T[:, None]
    members = inside.reshape(*shares.shape, -1) * rows.mass
    return View(rows.X, rows.target, rows.group, rows.mass, members, shares, source.size)


def ridge(layers: Layers) -> jax.Array:
    """A unit Gaussian prior on the weights, as in scikit-learn's C = 1."""
    return 0.5 * jnp.array([jnp.sum(W**2) for W, _ in layers]).sum()


def cross_entropy(layers: Layers, rows: View) -> jax.Array:
    """The mean log loss, with the prior."""
    logits = forward(layers, rows.X)
    return rows.mass @ (softplus(logits) - rows.target * logits) + ridge(layers) / rows.size


@jax.custom_jvp
def softplus(x: jax.Array) -> jax.Array:
    """log(1 + eˣ). Its slope is spelt out so that training never evaluates the logarithm."""
    return jax.nn.softplus(x)


softplus.defjvps(lambda tangent, _, x: tangent * jax.nn.sigmoid(x))


@partial(jax.jit, static_argnames=("objective", "start", "sizes", "steps", "rate"))
def _descend(
    objective: Objective,
    start: Callable[[jax.Array, tuple[int, ...], tuple[Feed, ...]], tuple[Layers, Any]],
    sizes: tuple[int, ...],
    seed: int,
    settings: Any,
    feeds: tuple[Feed, ...],
    steps: int,
    rate: float,
) -> Layers:
    """Train one run for each of `settings`, and stack their final layers."""
    # The short memory forgets the large early gradients of a heavy penalty.
    optimiser = optax.adam(optax.cosine_decay_schedule(rate, steps), b2=0.98)

    def run(setting: Any) -> Layers:
        def advance(step: jax.Array, carry: tuple[Any, Any, Any]) -> tuple[Any, Any, Any]:
            layers, state, moments = carry
            views = tuple(view(source, step) for source in feeds)
            slope, state = jax.grad(objective, has_aux=True)(layers, state, setting, views)
            updates, moments = optimiser.update(slope, moments)
            return optax.apply_updates(layers, updates), state, moments

        layers, state = start(jax.random.key(seed), sizes, feeds)
        return jax.lax.fori_loop(0, steps, advance, (layers, state, optimiser.init(layers)))[0]

    return jax.vmap(run)(settings)


def fresh_layers(key: jax.Array, sizes: tuple[int, ...], *_: Any) -> tuple[Layers, tuple[()]]:
    """The start of a method that keeps no state."""
    return init_layers(key, sizes), ()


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
    case: Case,
    learning: Learning,
    objective: Objective,
    grid: Fairness,
    places: range,
    clean: bool = False,
    *,
    start: Callable[..., tuple[Layers, Any]] = fresh_layers,
    pace: float = 1.0,
    few: int = 0,
) -> Sweep:
    """Train a classifier at each of these places in the grid.

    The objective views the training rows and then, with `clean`, the clean rows. With `few`, those
    come in batches of that size, after such a batch of the training rows.
    """
    train, steps = case.train, steps_for(learning.steps, case.train.y)
    sources = [(feed(case, train, learning.notion, case.soft), BATCH)]
    sources += [(sources[0][0], few)] if few else []
    sources += [(feed(case, case.clean, learning.notion), few or BATCH)] if clean else []
    feeds = tuple(batched(source, batch, steps, case.seed) for source, batch in sources)
    settings = jax.tree.map(itemgetter(slice(places.start, places.stop)), grid)
    sizes = (feeds[0].table.X.shape[1], *learning.hidden, 1)
    rate = pace * (0.02 if learning.hidden else 0.1)
    stacked = jax.device_get(
        _descend(objective, start, sizes, case.seed, settings, feeds, steps, rate)
    )
    scorers = [
        case.scaling.undo(to_scorer([(W[run], b[run]) for W, b in stacked]))
        for run in range(len(settings.weight))
    ]
    return Sweep.measure(train, learning.notion, settings.weight, scorers)
