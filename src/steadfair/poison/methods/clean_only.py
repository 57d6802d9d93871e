"""`kde` with the loss on the clean rows alone: the baseline that a defence must beat."""

from steadfair.poison.descent import batched, feed, train_sweep
from steadfair.poison.methods import kde
from steadfair.poison.problem import Problem
from steadfair.poison.sweep import Sweep


def sweep(problem: Problem) -> Sweep:
    feeds = tuple(batched(problem, feed(problem, rows)) for rows in (problem.train, problem.clean))
    return train_sweep(problem, kde.objective, kde.GRID, feeds)
