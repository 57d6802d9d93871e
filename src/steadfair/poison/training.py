"""Train one method to a bound. The study's steps and the estimators both come here."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

<<<<<<< HEAD
from steadfair.data.folds import stratified_folds
from steadfair.poison.methods import clean_only, fr_train, kde, mi, plain, repair
from steadfair.poison.problem import Problem
from steadfair.poison.sweep import Sweep, decisions
=======
from steadfair.data.folds import assign_folds
from steadfair.data.sample import joined
from steadfair.metrics.census import count
from steadfair.models.bounds import Bound
from steadfair.models.costs import Learner, TreeLearner, fit_fair
from steadfair.poison.case import Case
from steadfair.poison.mending import Mending, mend
from steadfair.poison.methods import METHODS
from steadfair.poison.scaling import relative_weights
from steadfair.poison.settings import RUNS, Learning
from steadfair.poison.sweep import Sweep, worst_gap
from steadfair.poison.tampering import logistic
from steadfair.trees.boost import Boosting, fit_trees
>>>>>>> 6fb7b24 (Port the poison methods to Sample and Counts)

_FOLDS = 3
_FEW_ROWS = Boosting(trees=50, leaves=6, min_leaf=5)


@dataclass(frozen=True)
class Chosen:
    model: Any  # a scorer, or the user's estimator
    train_gap: float
    constant: bool
    bound_met: bool
    validation_gap: float = np.nan  # out of fold. Under costs on rows, the bound is on this gap
    sweep: Sweep | None = None
    place: int = 0

    @property
    def weight(self) -> float:
        return np.nan if self.sweep is None else float(self.sweep.weights[self.place])


def mending(case: Case, learning: Learning) -> Mending:
    return mend(
        case.train, case.clean, categorical=case.categorical, linear=learning.linear, seed=case.seed
    )


def sweep(method: str, case: Case, learning: Learning, places: range = range(RUNS)) -> Sweep:
    """A method's models at these places in its grid of fairness weights. `repair` is `kde`."""
    train, scaling = case.train, case.scaling
    if method == "plain" and learning.linear:
        line = logistic(scaling.apply(train.X), train.y, relative_weights(train))
        return Sweep.measure(train, learning.notion, np.zeros(1), [scaling.undo(line)])
    from steadfair.poison.methods import fr_train, kde, mi, plain

    own = {"plain": plain, "mi": mi, "fr_train": fr_train}
    if method in own:
        return own[method].sweep(case, learning, places)
    return kde.sweep(case, learning, places, clean_only=method == "clean_only")


def by_weight(
    method: str, case: Case, learning: Learning, max_gap: float, found: Sweep | None = None
) -> Chosen:
    """The lightest fairness weight that meets the bound. `found` is the first round, if it ran."""
    # With one group every weight gives the same model.
    several = any(len(groups.names) > 1 for groups in case.train.attributes)
    found = found or sweep(method, case, learning, range(RUNS if several else 1))
    if METHODS[method].fair and (found.gaps > max_gap).all():
        found += sweep(method, case, learning, range(RUNS, 2 * RUNS))
    place = found.choose(max_gap)
    gap, constant = float(found.gaps[place]), bool(found.constant[place])
    return Chosen(found.scorers[place], gap, constant, gap <= max_gap, sweep=found, place=place)


def by_costs(
    method: str, case: Case, notion: str, max_gap: float, learner: Learner[Any] | None = None
) -> Chosen:
    """Costs on rows, for boosted trees or the `learner` given. `repair` adds the clean rows."""
    learner, clean = learner or TreeLearner(case.categorical), case.clean
    if method == "clean_only":
        # The bound needs more rows than the clean ones, so their model labels the others.
        alone = fit_trees(
            clean.X, clean.y, clean.weights, categorical=case.categorical, size=_FEW_ROWS
        )
        case = case.relabelled(1 / (1 + np.exp(-alone.score(case.train.X))))
    rows, soft = case.train, case.soft
    if soft is not None:
        rows, soft = joined(rows, clean), np.r_[soft, clean.y > 0]
    several = any(len(groups.names) > 1 for groups in rows.attributes)
    fair = fit_fair(
        learner,
        rows,
        assign_folds(replace(rows, y=np.where(rows.y > 0, 1, -1)), _FOLDS, case.seed),
        [Bound("acceptance_gap", max_gap, notion)] * several,
        soft=soft,
        rounds=12 if METHODS[method].fair else 1,
    )
    accepted = learner.accepts(fair.model, case.train.X)
    constant = fair.chosen.constant or bool(count(case.train, accepted, attribute=None).constant())
    validated = fair.chosen.figures[0] if several else np.nan
    gap = float(worst_gap(case.train, accepted, notion))
    return Chosen(fair.model, gap, constant, validated <= max_gap, validated)
