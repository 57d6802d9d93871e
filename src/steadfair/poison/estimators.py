"""The poison study's fair methods as scikit-learn classifiers."""

import warnings
from collections.abc import Sequence
from dataclasses import replace
from numbers import Integral
from typing import Any, ClassVar, Self

import numpy as np
from scipy.special import expit
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import check_random_state

from steadfair.core.errors import InputError, listing
from steadfair.data.groups import Groups, encode_groups
from steadfair.data.rows import check_same_rows
from steadfair.data.splits import FEWEST_ROWS
from steadfair.data.text import find
from steadfair.metrics.acceptance import STRATA
from steadfair.models.arguments import check_choice, checked_number
from steadfair.models.base import FairClassifier
from steadfair.poison.problem import (
    FEWEST_STEPS,
    MOST_STEPS,
    MOST_UNITS,
    ROBUSTNESS,
    STEPS,
    Problem,
    Rows,
    Scaling,
    steps_for,
)
from steadfair.poison.sweep import Sweep
from steadfair.poison.training import SWEEPS


class _SweptClassifier(FairClassifier):
    """Trains across fairness weights, and keeps the smallest that meets `max_gap`."""

    _method: ClassVar[str]

    def __init__(
        self,
        max_gap: float = 0.05,
        notion: str = "dp",
        *,
        hidden: Sequence[int] = (),
        steps: int = STEPS,
        favourable: Any = None,
        random_state: Any = 0,
    ) -> None:
        self.max_gap = max_gap
        self.notion = notion
        self.hidden = hidden
        self.steps = steps
        self.favourable = favourable
        self.random_state = random_state

    def _problem(self, X: np.ndarray, signs: np.ndarray, groups: Groups) -> Problem:
        check_choice("notion", self.notion, STRATA)
        train = Rows(X, signs, groups.codes)
        hidden = self.hidden if np.iterable(self.hidden) else [self.hidden]
        return Problem(
            train,
            train.take(np.arange(0)),
            Scaling.of(X),
            max(1, len(groups.names)),
            self.notion,
            checked_number("max_gap", self.max_gap, 0, 1),
            tuple(checked_number("hidden", units, 1, MOST_UNITS, Integral) for units in hidden),
            steps_for(
                checked_number("steps", self.steps, FEWEST_STEPS, MOST_STEPS, Integral), signs
            ),
            seed=int(check_random_state(self.random_state).randint(2**31 - 1)),
        )

    def _train(self, method: str, problem: Problem) -> Sweep:
        # With one group every weight gives the same model.
        problem = replace(problem, only=0) if problem.n_groups < 2 else problem
        sweep = SWEEPS[method](problem)
        place = sweep.choose(problem.max_gap)
        self.scorer_, self.weight_ = sweep.scorers[place], float(sweep.weights[place])
        self.train_gap_ = float(sweep.gaps[place])
        self.bound_met_ = self.train_gap_ <= problem.max_gap
        self.constant_ = bool(sweep.constant[place])
        if problem.n_groups > 1 and not self.bound_met_:
            warnings.warn(
                f"No fairness weight met max_gap={problem.max_gap:g}; the training gap is "
                f"{self.train_gap_:.4f}. Loosen the bound, or merge groups with few rows.",
                ConvergenceWarning,
                stacklevel=3,
            )
        if self.constant_:
            warnings.warn(
                "The model is constant: nearly every training row gets the same decision.",
                stacklevel=3,
            )
        return sweep

    def fit(self, X: Any, y: Any, sensitive_features: Any = None) -> Self:
        sample = self._training_data(X, y, sensitive_features)
        self._train(self._method, self._problem(sample.X, sample.y, sample.groups))
        return self

    def _scores(self, X: Any) -> np.ndarray:
        X = self._inputs(X)
        return self.scorer_.score(X)

    def decision_function(self, X: Any) -> np.ndarray:
        return self._decision(self._scores(X))

    def predict_proba(self, X: Any) -> np.ndarray:
        """The model's own outputs. A fairness penalty moves them, so they are not calibrated."""
        return self._probabilities(expit(self._scores(X)))

    def predict(self, X: Any) -> np.ndarray:
        return self._labels(self._scores(X) > 0)


class MIFairClassifier(_SweptClassifier):
    """A classifier that is penalised for the mutual information of its output and the group.

    Parameters
    ----------
    max_gap : The bound on the gap in acceptance rates between groups, on the training rows.
    notion : "dp", "eo" or "eodds".
    hidden : The sizes of the hidden layers. With none, the model is linear.
    steps : Gradient steps, each on up to 4,096 rows.
    favourable : The class that a person wants; by default the greater, or a word like `approved`.
    random_state : Seeds the hidden layers and the mini-batches.

    Attributes
    ----------
    weight_ : The chosen fairness weight λ.
    train_gap_ : The counted gap on the training rows.
    bound_met_ : Whether it is at most `max_gap`. `fit` warns when it is not.
    constant_ : Whether nearly every row gets the same decision. `fit` warns when so.
    scorer_ : The score function; above 0 is the favourable class.
    """

    _method = "mi"


class KDEFairClassifier(_SweptClassifier):
    """A classifier that is penalised for gaps in kernel estimates of the groups' acceptance rates.

    Its parameters and attributes are those of `MIFairClassifier`.
    """

    _method = "kde"


def _clean_codes(sensitive_clean: Any, groups: Groups) -> np.ndarray:
    clean = encode_groups(sensitive_clean)
    codes = [find(name, groups.names) for name in clean.names]
    if None in codes:
        raise InputError(
            f"sensitive_clean holds the group {clean.names[codes.index(None)]!r}, but "
            f"sensitive_features holds {listing(groups.names)}."
        )
    return np.array([*codes, -1])[clean.codes]


class _DefendedClassifier(_SweptClassifier):
    """Also learns from clean rows. `_undefended` is what remains of the method without them."""

    __metadata_request__fit = {"X_clean": True, "y_clean": True, "sensitive_clean": True}
    _undefended: ClassVar[str]

    def _clean_rows(self, X: Any, y: Any, sensitive: Any, groups: Groups | None) -> Rows:
        if X is None or y is None or (sensitive is None) != (groups is None):
            raise InputError(
                "Give X_clean and y_clean together, and sensitive_clean if and only if "
                "sensitive_features is given."
            )
        check_same_rows({"X_clean": X, "y_clean": y, "sensitive_clean": sensitive})
        try:
            X = self._inputs(X)
        except ValueError as error:
            raise InputError(f"X_clean cannot be used: {error}") from error
        signs = self._signs(y, "y_clean")
        if len(signs) < FEWEST_ROWS or np.ptp(signs) == 0:
            raise InputError(
                f"y_clean has {(signs > 0).sum()} favourable labels of {len(signs)}. The clean "
                f"rows must number at least {FEWEST_ROWS}, with both classes among them."
            )
        codes = np.zeros(len(X), dtype=int) if groups is None else _clean_codes(sensitive, groups)
        return Rows(X, signs, codes)

    def fit(
        self,
        X: Any,
        y: Any,
        sensitive_features: Any = None,
        X_clean: Any = None,
        y_clean: Any = None,
        sensitive_clean: Any = None,
    ) -> Self:
        """The clean rows have labels that are known to be right, and are not among X's rows."""
        sample = self._training_data(X, y, sensitive_features)
        X, signs, groups = sample.X, sample.y, sample.groups
        problem = self._problem(X, signs, groups)
        if X_clean is None and y_clean is None and sensitive_clean is None:
            warnings.warn("fit was given no X_clean, so every label is believed.", stacklevel=2)
            self._train(self._undefended, problem)
            return self
        named = None if sensitive_features is None else groups
        clean = self._clean_rows(X_clean, y_clean, sensitive_clean, named)
        if np.abs(np.median(problem.scaling.apply(clean.X), axis=0)).max() > 3:
            warnings.warn(
                "X_clean lies far from X. If X went through a Pipeline's earlier steps, so must "
                "X_clean: build the Pipeline with transform_input=['X_clean'].",
                stacklevel=2,
            )
        self._train(self._method, replace(problem, clean=clean))
        return self


class FRTrainClassifier(_DefendedClassifier):
    """`MIFairClassifier`, with a second discriminator that makes its output resemble clean rows.

    `robustness` is that discriminator's weight; the cross-entropy on `y` gets the rest. The other
    parameters and the attributes are those of `MIFairClassifier`.
    """

    _method, _undefended = "fr_train", "mi"

    def __init__(
        self,
        max_gap: float = 0.05,
        notion: str = "dp",
        *,
        robustness: float = ROBUSTNESS,
        hidden: Sequence[int] = (),
        steps: int = STEPS,
        favourable: Any = None,
        random_state: Any = 0,
    ) -> None:
        super().__init__(
            max_gap,
            notion,
            hidden=hidden,
            steps=steps,
            favourable=favourable,
            random_state=random_state,
        )
        self.robustness = robustness

    def _problem(self, X: np.ndarray, signs: np.ndarray, groups: Groups) -> Problem:
        robustness = checked_number("robustness", self.robustness, 0, 1)
        return replace(super()._problem(X, signs, groups), robustness=robustness)


class LabelRepairClassifier(_DefendedClassifier):
    """`KDEFairClassifier` on the labels that a model of the tampering finds most likely.

    It has the parameters and attributes of `MIFairClassifier`, and two more attributes, which are
    None after a fit with no clean rows.

    Attributes
    ----------
    suspicion_ : For each row of X, the estimated chance that its label is wrong.
    reliance_ : 1, unless the clean rows contradict the repaired labels. Then it is the weight that
        those labels keep, against a model of the clean rows alone.
    """

    _method, _undefended = "repair", "kde"

    def _train(self, method: str, problem: Problem) -> Sweep:
        sweep = super()._train(method, problem)
        self.suspicion_, self.reliance_ = sweep.suspicion, sweep.reliance
        return sweep
