"""The ways to get a model from rows: our SVM solver, any classifier, or outputs given already."""

import warnings
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from steadfair.core.errors import InputError
from steadfair.models.repairs import Outputs
from steadfair.models.rules import estimator_outputs, scorer_outputs
from steadfair.update.grid import Candidates, Grid

Progress = Callable[[int, int], None]
_QUADRATIC = {"SVC": 50_000, "NuSVC": 50_000, "GaussianProcessClassifier": 10_000}


@dataclass(frozen=True)
class Fit:
    model: Any
    outputs: Callable[[Any], Outputs]
    converged: bool = True
    approximate: bool = False


@dataclass(frozen=True)
class Validated:
    accepted: np.ndarray  # each candidate's out-of-fold decisions, packed by np.packbits
    converged: np.ndarray
    approximate: bool = False


def take_rows(X: Any, rows: np.ndarray) -> Any:
    return X.iloc[rows] if hasattr(X, "iloc") else X[rows]


class Learner(ABC):
    """y is ±1. A row of `fold` −1 trains every fold. `boosts` has a row for each set of rows."""

    grid: Grid

    @abstractmethod
    def fit(self, X: Any, y: np.ndarray, point: np.ndarray, weights: np.ndarray | None) -> Fit: ...

    def validate(
        self, X: Any, y: np.ndarray, fold: np.ndarray, boosts: np.ndarray, candidates: Candidates
    ) -> Validated:
        accepted = np.zeros((len(candidates), (len(y) + 7) // 8), dtype=np.uint8)
        converged = np.zeros(len(candidates), dtype=bool)
        for i, (point, boost, extra) in enumerate(zip(*vars(candidates).values(), strict=True)):
            weights = None if boost < 0 else 1.0 + extra * boosts[boost]
            outputs, converged[i] = out_of_fold(self, X, y, fold, point, weights)
            accepted[i] = np.packbits(outputs.accepted)
            self.report(i + 1, len(candidates))
        return Validated(accepted, converged)

    def report(self, done: int, total: int) -> None:
        return None


def out_of_fold(
    learner: Learner,
    X: Any,
    y: np.ndarray,
    fold: np.ndarray,
    point: np.ndarray,
    weights: np.ndarray | None = None,
) -> tuple[Outputs, bool]:
    """Each row's outputs from the fit that held it out, and whether all fits converged."""
    accepted, score, converged = np.zeros(len(y), dtype=bool), np.zeros(len(y)), True
    for k in np.unique(fold[fold >= 0]):
        train, held = np.flatnonzero(fold != k), np.flatnonzero(fold == k)
        if np.ptp(y[train]) == 0:
            accepted[held], score[held] = y[train[0]] > 0, y[train[0]]
            continue
        part = None if weights is None else weights[train]
        fit = learner.fit(take_rows(X, train), y[train], point, part)
        accepted[held], score[held] = fit.outputs(take_rows(X, held))
        converged &= fit.converged
    return Outputs(accepted, score), converged


@dataclass(frozen=True)
class SVMLearner(Learner):
    """Linear without `gamma`, Gaussian with it."""

    grid: Grid
    seed: int
    threads: int = 1
    progress: Progress | None = None

    def fit(self, X: Any, y: np.ndarray, point: np.ndarray, weights: np.ndarray | None) -> Fit:
        from steadfair.svm.fit import fit_svm

        fit = fit_svm(X, y, weights=weights, seed=self.seed, **self.grid.params(point))
        return Fit(fit.scorer, partial(scorer_outputs, fit.scorer), fit.converged, fit.approximate)

    def validate(
        self, X: Any, y: np.ndarray, fold: np.ndarray, boosts: np.ndarray, candidates: Candidates
    ) -> Validated:
        from steadfair.svm.grid import Problems, validate_grid

        C, gamma = (self.grid.values(name, candidates.point, np.nan) for name in ("C", "gamma"))
        problems = Problems(C, gamma, candidates.boost, candidates.extra)
        result = validate_grid(
            X, y, fold, boosts, problems,
            threads=self.threads, seed=self.seed, progress=self.progress,
        )  # fmt: skip
        return Validated(result.accepted, result.converged, result.approximate)


def weight_argument(estimator: Any) -> str:
    """The name under which a classifier's `fit` takes row weights."""
    from sklearn.utils.validation import has_fit_parameter

    if hasattr(estimator, "steps"):
        name, last = estimator.steps[-1]
        return f"{name}__{weight_argument(last)}"
    if not has_fit_parameter(estimator, "sample_weight"):
        raise InputError(
            f"{type(estimator).__name__} takes no sample weights. Use the method `hold` with it."
        )
    return "sample_weight"


@dataclass(frozen=True)
class EstimatorLearner(Learner):
    """Any scikit-learn-compatible classifier."""

    grid: Grid
    make: Callable[[dict[str, Any]], Any]  # params → a new, unfitted estimator
    progress: Progress | None = None
    classes: Any = (0, 1)  # the labels that it is given for y = −1 and y = +1
    explained: tuple[type[Exception], ...] = ()  # errors of its `fit` to show without a traceback

    def fit(self, X: Any, y: np.ndarray, point: np.ndarray, weights: np.ndarray | None) -> Fit:
        from sklearn import config_context
        from sklearn.exceptions import ConvergenceWarning

        estimator = self.make(self.grid.params(point))
        name = type(estimator).__name__
        if len(y) > _QUADRATIC.get(name, len(y)):
            raise InputError(
                f"{name} would need hours or more for {len(y):,} rows; the limit is "
                f"{_QUADRATIC[name]:,}. Use fewer, or `rbf_svm`, which approximates the kernel."
            )
        extra = {} if weights is None else {weight_argument(estimator): weights}
        unrouted = config_context(enable_metadata_routing=False)  # weights go by the step's name
        with unrouted, warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always", ConvergenceWarning)
            try:
                estimator.fit(X, np.asarray(self.classes)[(y > 0).astype(int)], **extra)
            except self.explained as error:
                raise InputError(f"{name} refused its parameters or inputs: {error}") from error
        converged = not any(issubclass(each.category, ConvergenceWarning) for each in caught)
        favourable = int(self.classes[1] > self.classes[0])
        outputs = partial(estimator_outputs, estimator, favourable=favourable)
        return Fit(estimator, outputs, converged)

    def report(self, done: int, total: int) -> None:
        if self.progress:
            self.progress(done, total)


@dataclass(frozen=True)
class GivenLearner(Learner):
    """A model built elsewhere. There is nothing to learn: X holds its decisions and scores."""

    grid: Grid = Grid({}, {})

    def fit(self, X: Any, y: np.ndarray, point: np.ndarray, weights: np.ndarray | None) -> Fit:
        return Fit(None, lambda X: Outputs(X[:, 0] > 0, X[:, 1]))
