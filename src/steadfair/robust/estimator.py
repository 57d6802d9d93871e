"""The robust study as a scikit-learn estimator, and the evaluation of users' own models."""

import warnings
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from numbers import Integral
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.exceptions import ConvergenceWarning
from sklearn.pipeline import Pipeline
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted

from steadfair.core.errors import InputError, listing
from steadfair.data.folds import stratified_folds
from steadfair.data.groups import encode_groups
from steadfair.data.rows import check_same_rows
from steadfair.data.text import categorise, find
from steadfair.metrics.acceptance import STRATA
from steadfair.models.arguments import check_choice, checked_number, checked_numbers
from steadfair.models.base import FairClassifier, default_favourable
from steadfair.robust.evaluate import acceptances, decide_across, figures
from steadfair.robust.families import check_choices
from steadfair.robust.fit import fit
from steadfair.robust.foreign import dense, to_scorer
from steadfair.robust.movable import (
    check_threat,
    movable_columns,
)
from steadfair.robust.problem import Problem, Settings
from steadfair.robust.tune import candidates, choose, tune


class RobustFairClassifier(FairClassifier):
    """A classifier that stays accurate and fair when each row can move by `rho`.

    With neither `rho` nor `max_gap` it is ERM; `rho` alone gives RERM, `max_gap` alone FERM, and
    both RFERM.

    Parameters
    ----------
    model : "linear", "kernel" or "neural".
    rho : The attacker's L2 radius, in X's units. Standardise X first.
    max_gap : The bound on the gap in robust acceptance between groups, on the training rows.
    notion : "dp", "eo" or "eodds".
    movable : The columns that can move: names, positions, a mask or "all". By default, those with
        more than two values.
    relaxation : "smooth", "hinge", or "linear" (linear models at rho = 0 only).
    C, gamma : A value, several to choose from by validation, or None for the default grid.
    landmarks : How many training rows span a kernel model.
    hidden : The sizes of a network's hidden layers.
    folds : Validation folds.
    favourable : The class that a person wants; by default the greater, or a word like `approved`.
    random_state : Seeds the folds, the landmarks and a network's training.

    Attributes
    ----------
    train_gap_ : The counted gap at `rho` on the training rows.
    bound_met_ : Whether it is at most `max_gap`. `fit` warns when it is not.
    constant_ : Whether nearly every row gets the same decision. `fit` warns when so.
    C_, gamma_, movable_ : The values used.
    scorer_ : The score function; above 0 is the favourable class.
    """

    def __init__(
        self,
        model: str = "linear",
        rho: float = 0.0,
        max_gap: float | None = None,
        notion: str = "dp",
        movable: Any = None,
        *,
        relaxation: str = "smooth",
        C: float | Sequence[float] | None = None,
        gamma: float | Sequence[float] | None = None,
        landmarks: int = 300,
        hidden: Sequence[int] = (32,),
        folds: int = 3,
        favourable: Any = None,
        random_state: Any = 0,
    ) -> None:
        self.model = model
        self.rho = rho
        self.max_gap = max_gap
        self.notion = notion
        self.movable = movable
        self.relaxation = relaxation
        self.C = C
        self.gamma = gamma
        self.landmarks = landmarks
        self.hidden = hidden
        self.folds = folds
        self.favourable = favourable
        self.random_state = random_state

    def fit(self, X: Any, y: Any, sensitive_features: Any = None) -> Self:
        rho = checked_number("rho", self.rho, 0)
        max_gap = None if self.max_gap is None else checked_number("max_gap", self.max_gap, 0, 1)
        check_choices(str(self.model), str(self.relaxation), rho > 0 and max_gap is not None)
        check_choice("notion", self.notion, STRATA)
        sample = self._training_data(X, y, sensitive_features)
        X, signs, groups = sample.X, sample.y, sample.groups
        self.movable_ = movable_columns(
            self.movable, X, list(getattr(self, "feature_names_in_", ()))
        )
        if rho > 0:
            check_threat(X, self.movable_)
        count = max(1, len(groups.names))
        bound = max_gap if count > 1 else None
        problem = Problem(X, signs, groups.codes, count, self.movable_, rho, bound, self.notion)
        settings = self._tuned_settings(problem)
        fitted = fit(problem, settings)
        self.scorer_, self.C_, self.gamma_ = fitted.scorer, settings.C, settings.gamma or None
        self.train_gap_, self.bound_met_ = fitted.gap, fitted.bound_met
        self.constant_ = fitted.constant
        if not fitted.bound_met:
            warnings.warn(
                f"max_gap={max_gap:g} could not be met; the training gap is {fitted.gap:.4f}. "
                "Loosen the bound or merge very small groups.",
                ConvergenceWarning,
                stacklevel=2,
            )
        if fitted.constant:
            warnings.warn(
                "The model is constant: it gives nearly every row the same decision. "
                "Lower rho, let fewer columns move, or loosen max_gap.",
                stacklevel=2,
            )
        return self

    def _tuned_settings(self, problem: Problem) -> Settings:
        settings = Settings(
            self.model,
            self.relaxation,
            landmarks=checked_number("landmarks", self.landmarks, 1, 5000, Integral),
            hidden=tuple(checked_numbers("hidden", self.hidden, 1, 5000, Integral)),
            seed=int(check_random_state(self.random_state).randint(2**31 - 1)),
        )
        costs = None if self.C is None else checked_numbers("C", self.C, 1e-12)
        gammas = None if self.gamma is None else checked_numbers("gamma", self.gamma, 1e-12)
        count = checked_number("folds", self.folds, 2, 100, Integral)
        grid = candidates(problem.X, self.model, costs, gammas)
        C, gamma = grid[0]
        if len(grid) > 1:
            strata = (problem.y > 0) * (problem.n_groups + 1) + problem.groups
            folds = stratified_folds(strata, count, settings.seed)
            trial = choose(tune(problem, settings, grid, folds))
            C, gamma = trial.C, trial.gamma
        return replace(settings, C=float(C), gamma=float(gamma))

    def decision_function(self, X: Any) -> np.ndarray:
        X = self._inputs(X)
        return self._decision(self.scorer_.score(X))

    def predict(self, X: Any) -> np.ndarray:
        X = self._inputs(X)
        return self._labels(self.scorer_.score(X) > 0)


@dataclass(frozen=True)
class Robustness:
    """`figures` has a row for each radius; `groups` one for each radius, label and group."""

    figures: pd.DataFrame
    groups: pd.DataFrame


def _unwrap(model: Any, X: Any) -> tuple[Any, Any, list[str]]:
    """The classifier inside searches and pipelines, with the inputs it sees and their names."""
    names = [str(name) for name in getattr(X, "columns", ())]
    while isinstance(model := getattr(model, "best_estimator_", model), Pipeline):
        steps = [step for _, step in model.steps[:-1] if step not in (None, "passthrough")]
        if steps:
            named = all(hasattr(step, "get_feature_names_out") for step in steps)
            X = model[:-1].transform(X)
            names = list(model[:-1].get_feature_names_out()) if named else []
        model = model[-1]
    fitted = list(getattr(model, "feature_names_in_", ()))
    if fitted and hasattr(X, "columns") and set(X.columns) == set(fitted):
        X, names = X[fitted], fitted
    return model, X, names


def _favourable_place(model: Any, favourable: Any) -> int:
    classes = np.asarray(getattr(model, "classes_", ())).tolist()
    if len(classes) != 2:
        raise InputError(f"The model must be a classifier with two classes, not {len(classes)}.")
    usual = getattr(model, "favourable_", classes[default_favourable(classes)])
    wanted = usual if favourable is None else favourable
    if (place := find(wanted, classes)) is None:
        raise InputError(f"favourable is {favourable!r}, but the classes are {listing(classes)}.")
    return place


def evaluate_robustness(
    model: Any,
    X: Any,
    y: Any,
    *,
    sensitive_features: Any,
    rhos: Sequence[float] = (0, 0.05, 0.1, 0.25, 0.5, 1),
    notion: str | None = None,
    movable: Any = None,
    favourable: Any = None,
) -> Robustness:
    """Attack and certify a fitted model on held-out rows, at each radius.

    The model is a linear classifier, an SVC (`linear` or `rbf`), an MLPClassifier or a
    RobustFairClassifier, alone or at the end of a Pipeline. Radii and `movable` refer to the
    columns that the classifier itself sees, after any scaler. `movable` takes the same forms as in
    RobustFairClassifier, and for such a model it defaults to the columns used in training.
    So does `notion`, which is otherwise `dp`.
    """
    radii = checked_numbers("rhos", rhos, 0)
    check_same_rows({"X": X, "y": y, "sensitive_features": sensitive_features})
    check_is_fitted(model)
    model, X, names = _unwrap(model, X)
    notion = getattr(model, "notion", "dp") if notion is None else notion
    check_choice("notion", notion, STRATA)
    place, ours = _favourable_place(model, favourable), isinstance(model, RobustFairClassifier)
    if ours and model.classes_[place] != model.favourable_:
        raise InputError(f"The model was trained with the favourable class {model.favourable_!r}.")
    scorer = model.scorer_ if ours else to_scorer(model, 1.0 if place else -1.0)
    predicted, X = model.predict(X) == model.classes_[place], dense(X)
    score = scorer.score(X)
    if ((predicted != (score > 0)) & (np.abs(score) > 1e-3)).any():
        raise InputError(f"{model!r} does not predict by the sign of its own weights' score.")

    codes, labels = categorise(y)
    places = [find(label, model.classes_.tolist()) for label in labels]
    if None in places or (codes < 0).any():
        raise InputError(
            f"y must hold one of the model's classes, {listing(model.classes_)}, in every row. "
            f"It holds {listing(labels)}{' and empty values' * bool((codes < 0).any())}."
        )
    groups = encode_groups(sensitive_features)
    if len(groups.names) < 2:
        raise InputError(f"A gap needs two groups; sensitive_features has {len(groups.names)}.")
    mask = model.movable_ if ours and movable is None else movable_columns(movable, X, names)
    if max(radii) > 0:
        check_threat(X, mask)
    signs = np.where(np.array(places) == place, 1.0, -1.0)[codes]
    rows = Problem(X, signs, groups.codes, len(groups.names), mask, notion=notion)
    found = decide_across(scorer, rows, radii).items()
    return Robustness(
        pd.DataFrame([asdict(figures(rows, *each)) for each in found]),
        pd.DataFrame([asdict(a) for each in found for a in acceptances(rows, groups.names, *each)]),
    )
