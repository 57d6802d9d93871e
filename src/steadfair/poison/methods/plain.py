"""Cross-entropy alone: neither fair nor defended."""

import jax
import numpy as np

from steadfair.nets.mlp import Layers
from steadfair.poison.case import Case
from steadfair.poison.descent import Fairness, View, cross_entropy, train_sweep
from steadfair.poison.settings import Learning
from steadfair.poison.sweep import Sweep


def objective(
    layers: Layers, state: tuple[()], _: Fairness, views: tuple[View, ...]
) -> tuple[jax.Array, tuple[()]]:
    return cross_entropy(layers, views[0]), state


def sweep(case: Case, learning: Learning, places: range) -> Sweep:
    return train_sweep(case, learning, objective, Fairness(np.zeros(1), np.zeros(1, bool)), places)
