"""`FairUpdateClassifier`: the update study's methods around any scikit-learn classifier."""

import warnings
from collections.abc import Sequence
from numbers import Integral
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy.sparse import issparse
from sklearn.base import MetaEstimatorMixin, clone
from sklearn.exceptions import NotFittedError
from sklearn.metrics import accuracy_score
from sklearn.utils import Tags, get_tags
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted, validate_data

from steadfair.core.errors import InputError
from steadfair.data.encoder import Encoder
from steadfair.data.folds import stratified_folds
from steadfair.data.frames import as_table
from steadfair.data.rows import check_same_rows
from steadfair.data.text import yes_no
from steadfair.models.arguments import check_choice, checked_number, checked_numbers
from steadfair.models.base import FairClassifier
from steadfair.models.foreign import estimator_scores
from steadfair.models.repairs import Outputs
from steadfair.models.rules import decisions_only, estimator_outputs
from steadfair.update.boosts import BOOSTS, EXTRA_WEIGHTS
from steadfair.update.grid import Grid, lattice
from steadfair.update.learners import EstimatorLearner, out_of_fold, weight_argument
from steadfair.update.repair import FITTERS
from steadfair.update.search import Rows, Tried, WeightSearch, search_plain
from steadfair.update.updater import METHODS, Updater

_MOST_CATEGORIES = 200


def _indexable(X: Any) -> Any:
    return X if hasattr(X, "iloc") else X.tocsr() if issparse(X) else np.asarray(X)


def _axes(grid: Any) -> dict[str, list[Any]]:
    if not isinstance(grid, dict):
        raise InputError(f"grid is {grid!r}; it must map each parameter to its values.")
    several = list | tuple | range | np.ndarray
    axes = {name: list(v) if isinstance(v, several) else [v] for name, v in grid.items()}
    if empty := [name for name, values in axes.items() if not values]:
        raise InputError(f"grid has no values for {empty[0]!r}.")
    return axes


def _unsuitable(column: Any, groups: np.ndarray) -> bool:
    """Whether a column merely restates the group, or is text with too many values to learn from."""
    codes, values = pd.factorize(column)
    if not pd.api.types.is_numeric_dtype(column) and len(values) > _MOST_CATEGORIES:
        return True
    return bool(pd.Series(codes).groupby(groups).nunique().drop(-1, errors="ignore").max() == 1)


def _needs_fitting(model: Any) -> bool:
    if not hasattr(model, "__sklearn_tags__"):
        return False
    try:
        check_is_fitted(model)
    except NotFittedError:
        return True
    return False


def _passes_on(name: str) -> Any:
    """A repair gives decisions alone; the other methods give all that the estimator does."""
    return available_if(lambda self: self.method not in FITTERS and hasattr(self.estimator, name))


class FairUpdateClassifier(MetaEstimatorMixin, FairClassifier):
    """Train a replacement for an old model whose new mistakes do not fall on one group.

    Parameters
    ----------
    estimator : the new model, unfitted. `weighted` and `congruent` need it to take sample weights.
    old_model : the model in production. Cloning keeps it fitted; an unfitted one is trained on the
        same rows. Without it, pass its predictions as `y_old` to `fit`, and for `hold` and `blend`
        to `predict` too.
    method : `naive`, `tuned`, `weighted`, `congruent`, `hold` or `blend`.
    notion : `dp` counts all rows; `eo` those whose true label is favourable.
    favourable : the class that a person wants; by default the greater, or a word like `approved`.
    grid : the estimator's parameters to tune, name → values.
    extra_weights : the values of λ₂ to try.
    metric : `balanced_accuracy` or `accuracy`.
    keep_gain : the share of the naive update's validated gain to keep.
    tolerance : if given, replaces `keep_gain` by an error of up to (1 + tolerance) times the best.
    folds : validation folds.
    random_state : the seed of the folds.

    Attributes
    ----------
    estimator_ : the fitted new model. For `hold` and `blend`, `repair_` turns it into decisions.
    choice_ : the chosen parameters and, where one was chosen, `extra_weight` and `group`.
    validation_ : the out-of-fold `score`, `gain` over the old model, and `gap` with its `low` and
        `high`. They made the choice, so audit the model on other rows.
    """

    __metadata_request__fit = {"y_old": True, "trained_on": True}
    __metadata_request__predict = {"y_old": True}
    __metadata_request__score = {"y_old": True}
    _numeric_inputs = False

    def __init__(
        self,
        estimator: Any,
        old_model: Any = None,
        method: str = "weighted",
        *,
        notion: str = "dp",
        favourable: Any = None,
        grid: dict[str, Sequence[Any]] | None = None,
        extra_weights: Sequence[float] = EXTRA_WEIGHTS,
        metric: str = "balanced_accuracy",
        keep_gain: float = 0.9,
        tolerance: float | None = None,
        folds: int = 5,
        random_state: int | None = 0,
    ) -> None:
        self.estimator = estimator
        self.old_model = old_model
        self.method = method
        self.notion = notion
        self.favourable = favourable
        self.grid = grid
        self.extra_weights = extra_weights
        self.metric = metric
        self.keep_gain = keep_gain
        self.tolerance = tolerance
        self.folds = folds
        self.random_state = random_state

    def __sklearn_clone__(self) -> Self:
        twin = super().__sklearn_clone__()
        if not _needs_fitting(self.old_model):
            twin.old_model = self.old_model
        return twin

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags = get_tags(self.estimator).input_tags
        return tags

    def _check_settings(self) -> None:
        check_choice("method", self.method, METHODS)
        check_choice("notion", self.notion, ("dp", "eo"))
        check_choice("metric", self.metric, ("balanced_accuracy", "accuracy"))
        checked_number("keep_gain", self.keep_gain, 0, 1)
        checked_number("tolerance", self.tolerance or 0, 0)
        checked_number("folds", self.folds, 2, 100, Integral)
        if self.old_model is not None and not hasattr(self.old_model, "predict"):
            raise InputError("old_model must be a model. Pass its predictions to fit, as y_old.")
        if self.method in BOOSTS:
            weight_argument(self.estimator)

    def _learner(self, estimator: Any, grid: dict[str, Sequence[Any]]) -> EstimatorLearner:
        return EstimatorLearner(
            Grid(_axes(grid), {}),
            lambda params: clone(estimator).set_params(**clone(params, safe=False)),
            classes=self._labels(np.array([False, True])),
        )

    def _folds(self, y: np.ndarray, groups: np.ndarray, trained_on: Any) -> np.ndarray:
        free = np.ones(len(y), bool) if trained_on is None else ~yes_no(trained_on, "trained_on")
        if free.sum() < 2:
            raise InputError("trained_on leaves no rows that the old model has not seen.")
        fold = np.full(len(y), -1)
        seed = np.random.default_rng(self.random_state).integers(2**31)
        fold[free] = stratified_folds((2 * groups + (y > 0))[free], self.folds, int(seed))
        return fold

    def _old(self, X: Any, y_old: Any) -> Outputs:
        if y_old is not None:
            check_same_rows({"X": X, "y_old": y_old})
            return decisions_only(self._signs(y_old, "y_old") > 0)
        if self.old_model_ is None:
            raise InputError(f"`{self.method}` needs the old model's predictions: pass y_old.")
        accepted = self._signs(self.old_model_.predict(X), "The old model's output") > 0
        if self.method != "blend" or not hasattr(self.old_model_, "classes_"):
            return decisions_only(accepted)
        favoured = int(np.argmax(self._signs(self.old_model_.classes_)))
        return Outputs(accepted, estimator_scores(self.old_model_, X, favoured))

    def _fit_old(self, X: Any, y: np.ndarray, fold: np.ndarray, y_old: Any) -> Outputs:
        if y_old is not None and self.old_model is not None:
            raise InputError("Give the old model once: as old_model or as y_old.")
        if not _needs_fitting(self.old_model):
            return self._old(X, y_old)
        learner, point = self._learner(self.old_model, {}), lattice([])[0]
        self.old_model_ = learner.fit(X, y, point, None).model
        crossed, _ = out_of_fold(learner, X, y, fold, point)
        return crossed.where(fold >= 0, self._old(X, None))

    def _encoded(self, X: Any, groups: np.ndarray | None = None) -> Any:
        """X as numbers, for the group model of `hold`. Given the groups, it learns how."""
        if issparse(X):
            return X
        frame = pd.DataFrame(X).infer_objects()
        frame = frame.set_axis([str(place) for place in range(frame.shape[1])], axis=1)
        if groups is not None:
            if hasattr(self.estimator, "steps"):  # X may hold columns that the pipeline drops
                frame = frame[[name for name in frame if not _unsuitable(frame[name], groups)]]
            table = as_table(frame, dict.fromkeys(frame.columns, "any"))
            self._encoder = Encoder.fit(table, list(frame.columns), "onehot")
        return self._encoder.transform(as_table(frame, self._encoder.needs()))

    def fit(
        self,
        X: Any,
        y: Any,
        sensitive_features: Any = None,
        y_old: Any = None,
        trained_on: Any = None,
    ) -> Self:
        """`trained_on` marks the rows that the old model was trained on. They never validate."""
        self._check_settings()
        check_same_rows({"X": X, "y": y, "y_old": y_old, "trained_on": trained_on})
        sample = self._training_data(X, y, sensitive_features)
        X, y, groups = sample.X, sample.y, sample.groups
        X, method, self.old_model_ = _indexable(X), self.method, self.old_model
        check_same_rows({"X": X, "y": y})
        fold = self._folds(y, groups.codes, trained_on)
        compared = self.old_model is not None or y_old is not None
        if not compared and sensitive_features is not None:
            raise InputError("There is no old model to compare with: give old_model or y_old.")
        if compared:
            old = self._fit_old(X, y, fold, y_old)
        else:  # a plain fit, of which `_training_data` has warned
            old, method = decisions_only(y > 0), "naive"

        learner = self._learner(self.estimator, self.grid or {})
        rows = Rows(X, y, groups.codes, old.accepted, fold)
        plain = Tried.counted(*search_plain(learner, X, y, fold), rows.ledger)
        boosted = []
        if method in BOOSTS:
            extras = sorted(checked_numbers("extra_weights", self.extra_weights, 0))
            search = WeightSearch(learner, rows, [(method, self.notion)], extras)
            boosted = search.exhaustive(lattice(learner.grid.shape))
        rule = "keep_gain" if self.tolerance is None else "tolerance"
        select = {rule: getattr(self, rule)}
        updater = Updater(
            learner,
            rows,
            plain,
            self.metric,
            select,
            old.score,
            lambda: self._encoded(X, groups.codes),
        )
        solution = updater.solve(method, self.notion, boosted)

        self.estimator_, self.repair_ = solution.fit.model, solution.repair
        self.choice_ = updater.choice(method, solution, groups.names)
        self.validation_ = solution.tally.figures(self.metric, self.notion) if compared else {}
        if not solution.fit.converged:
            warnings.warn("The estimator did not converge.", stacklevel=2)
        if compared and not updater.worthwhile(solution):
            warnings.warn("In validation, the update does not beat the old model.", stacklevel=2)
        return self

    def _checked(self, X: Any) -> Any:
        X = _indexable(self._inputs(X))
        return validate_data(self, X, reset=False, skip_check_array=True) if X.ndim > 1 else X

    def predict(self, X: Any, y_old: Any = None) -> np.ndarray:
        """Only `hold` and `blend` use `y_old`."""
        X = self._checked(X)
        new = estimator_outputs(self.estimator_, X, int(self._favours_second()))
        if self.repair_ is None:
            return self._labels(new.accepted)
        return self._labels(self.repair_.outputs(self._old(X, y_old), new, self._encoded(X))[0])

    @_passes_on("predict_proba")
    def predict_proba(self, X: Any) -> np.ndarray:
        X = self._checked(X)
        return self.estimator_.predict_proba(X)

    @_passes_on("decision_function")
    def decision_function(self, X: Any) -> np.ndarray:
        X = self._checked(X)
        return self.estimator_.decision_function(X)

    def score(self, X: Any, y: Any, sample_weight: Any = None, y_old: Any = None) -> float:
        return accuracy_score(y, self.predict(X, y_old), sample_weight=sample_weight)
