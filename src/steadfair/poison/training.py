"""Train one method: its sweep, the choice of the fairness weight, and its validation."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from steadfair.data.folds import stratified_folds
from steadfair.poison.methods import clean_only, fr_train, kde, mi, plain, repair
from steadfair.poison.problem import Problem
from steadfair.poison.sweep import Sweep, decisions

SWEEPS: dict[str, Callable[[Problem], Sweep]] = {
    "plain": plain.sweep,
    "mi": mi.sweep,
    "kde": kde.sweep,
    "clean_only": clean_only.sweep,
    "fr_train": fr_train.sweep,
    "repair": repair.sweep,
}


def cross_validate(method: str, problem: Problem, place: int, folds: int) -> np.ndarray:
    """Each clean row's decision, from a model with the same weight that did not learn from it."""
    clean = problem.clean
    fold = stratified_folds(clean.y, folds, problem.seed)
    accepted = np.zeros(len(clean), dtype=bool)
    for held in (fold == each for each in np.unique(fold)):
        sweep = SWEEPS[method](replace(problem, clean=clean.take(~held), only=place))
        accepted[held] = decisions(sweep.scorers, clean.X[held])[0]
    return accepted
