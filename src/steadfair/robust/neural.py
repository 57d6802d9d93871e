"""Neural networks by adversarial training in JAX, with the gap as a regulariser (4.63)."""

from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
import optax

from steadfair.core.scorers import Scorer
from steadfair.nets.mlp import Layers, forward, init_layers, to_scorer
from steadfair.robust.problem import Fit, Problem, Settings
from steadfair.robust.search import search_multipliers

_BATCH = 256
_TEMPERATURE = 0.35

# Stand-ins for "refused" where a row's weight lifts it, and for "accepted" where it lowers it.
_TERMS = {
    "smooth": lambda signed: jax.nn.sigmoid(-signed / _TEMPERATURE),
    "hinge": lambda signed: jax.nn.relu(1.0 - signed),
}


def _attacked_scores(
    layers: Layers, X: jax.Array, towards: float, rho: float, columns: jax.Array
) -> jax.Array:
    """Scores after three projected gradient steps. No gradient flows through the attack."""
    (W, b), rest = layers[0], layers[1:]
    home, moving = X @ W + b, W[columns]

    def scores(shift: jax.Array) -> jax.Array:
        return forward(rest, jax.nn.relu(home + shift @ moving))

    def step(shift: jax.Array, length: jax.Array) -> tuple[jax.Array, None]:
        gradient = jax.grad(lambda shift: towards * scores(shift).sum())(shift)
        shift += length * gradient / (jnp.linalg.norm(gradient, axis=1, keepdims=True) + 1e-12)
        return shift * rho / jnp.maximum(jnp.linalg.norm(shift, axis=1, keepdims=True), rho), None

    shift = jnp.zeros((len(X), len(columns)))
    if len(columns):
        shift = jax.lax.scan(step, shift, rho * jnp.array([1.0, 1.0, 0.5]))[0]
    return scores(jax.lax.stop_gradient(shift))


@partial(jax.jit, static_argnames="relaxation")
def _train(
    layers: Layers,
    data: tuple[jax.Array, jax.Array, jax.Array],
    key: jax.Array,
    count: int,
    columns: jax.Array,
    rho: float,
    ridge: float,
    rate: float,
    steps: int,
    relaxation: str,
) -> Layers:
    """Adam on random batches of the first `count` rows.

    The gap's term is a weighted mean, so a batch's estimate of it has no bias.
    """

    def cost(layers: Layers, X: jax.Array, y: jax.Array, weights: jax.Array) -> jax.Array:
        directions = jnp.array([-1.0, 1.0])
        low, high = jax.vmap(lambda way: _attacked_scores(layers, X, way, rho, columns))(directions)
        # The same loss as descent.bounded.
        loss = 2.0 - 2.0 * jnp.exp(jax.nn.log_sigmoid(2.0 * jnp.where(y > 0, low, -high)) / 2)
        term = jnp.abs(weights) * _TERMS[relaxation](jnp.sign(weights) * low)
        return jnp.mean(loss + term) + ridge * sum(jnp.sum(W**2) for W, _ in layers) / 2

    adam = optax.adam(lambda step: rate * (1.0 - step / steps))

    def update(step: int, state: tuple[Layers, optax.OptState]) -> tuple[Layers, optax.OptState]:
        layers, moments = state
        rows = jax.random.randint(jax.random.fold_in(key, step), (_BATCH,), 0, count)
        gradient = jax.grad(cost)(layers, *(part[rows] for part in data))
        change, moments = adam.update(gradient, moments)
        return optax.apply_updates(layers, change), moments

    return jax.lax.fori_loop(0, steps, update, (layers, adam.init(layers)))[0]


def _padded(values: np.ndarray) -> jax.Array:
    """Rows up to a power of two, so that tables of about one size share their compiled code."""
    spare = (1 << (len(values) - 1).bit_length()) - len(values)
    widths = [(0, spare)] + [(0, 0)] * (values.ndim - 1)
    return jnp.asarray(np.pad(values.astype(np.float32), widths))


def fit_neural(problem: Problem, settings: Settings) -> Fit:
    """Train without the bound, then fine-tune that network afresh for each set of multipliers."""
    rows, inputs = problem.X.shape
    keys = jax.random.split(jax.random.key(settings.seed), 3)
    X, y = _padded(problem.X), _padded(problem.y)
    columns = np.flatnonzero(problem.movable & (problem.rho > 0))
    steps = max(600, 5 * rows // _BATCH)
    train = partial(
        _train,
        count=rows,
        columns=columns,
        rho=float(problem.rho),
        ridge=1.0 / (settings.C * rows),
        steps=steps,
        relaxation=settings.relaxation,
    )
    start = init_layers(keys[0], (inputs, *settings.hidden, 1))
    start = train(start, (X, y, jnp.zeros_like(y)), keys[1], rate=0.03)

    def solve(pull: np.ndarray) -> Scorer:
        weights = _padded(problem.row_weights(pull))
        return to_scorer(train(start, (X, y, weights), keys[2], rate=0.01))

    return search_multipliers(problem, to_scorer(start), solve)
