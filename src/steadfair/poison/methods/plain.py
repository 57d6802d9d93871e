"""Cross-entropy alone: neither fair nor defended."""

import jax
import numpy as np

from steadfair.nets.mlp import Layers
from steadfair.poison.descent import Fairness, View, batched, cross_entropy, feed, train_sweep
from steadfair.poison.problem import Problem
from steadfair.poison.sweep import Sweep


def objective(
    layers: Layers, state: tuple[()], _: Fairness, views: tuple[View, ...]
) -> tuple[jax.Array, tuple[()]]:
    return cross_entropy(layers, views[0]), state


def sweep(problem: Problem) -> Sweep:
    unweighted = Fairness(np.zeros(1), np.zeros(1, dtype=bool))
    return train_sweep(
        problem, objective, unweighted, (batched(problem, feed(problem, problem.train)),)
    )
