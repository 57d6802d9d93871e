"""Lay open any fitted model: a user's estimator, one of our classifiers, or a saved model."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from scipy.special import expit, logit
from sklearn.frozen import FrozenEstimator
from sklearn.model_selection import FixedThresholdClassifier, TunedThresholdClassifierCV
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import Pipeline
from sklearn.svm import SVC, NuSVC

from steadfair.core.errors import InputError
from steadfair.core.scorers import Kernel, Linear, Network
from steadfair.data.dataset import Table
from steadfair.metrics.cutoff import Accept
from steadfair.models.base import FairClassifier
from steadfair.models.foreign import estimator_probability
from steadfair.models.inputs import conformed
from steadfair.models.kinds import Encoded, Repaired, Trained
from steadfair.models.outside import Outside
from steadfair.models.protocol import Model
from steadfair.robust.attack import Differentiable
from steadfair.robust.exposed import ExposedScorer
from steadfair.robust.pipelines import follow
from steadfair.robust.probing import ExposedRepair
from steadfair.robust.search import rescaled
from steadfair.robust.threat import Wiring
from steadfair.trees.read import has_trees, read_trees

_TOLERANCE = 1e-3  # XGBoost sums its trees in single precision


class Cut(NamedTuple):
    """The second class is predicted above this probability, or also at it."""

    probability: float
    inclusive: bool


class Peeled(NamedTuple):
    steps: list[Any]
    classifier: Any
    cut: Cut | None


def peel(model: Any) -> Peeled:
    """The classifier inside searches, pipelines and thresholds, and the steps before it."""
    steps: list[Any] = []
    cut = None
    while True:
        if isinstance(model, FrozenEstimator):
            model = model.estimator
        elif isinstance(model, Pipeline):
            steps += [step for _, step in model.steps[:-1] if step not in (None, "passthrough")]
            model = model[-1]
        elif isinstance(model, FixedThresholdClassifier | TunedThresholdClassifierCV):
            level = getattr(model, "best_threshold_", None)
            level = model.threshold if level is None else level
            method, model = model.response_method, getattr(model, "estimator_", model.estimator)
            as_score = method == "decision_function" or not hasattr(model, "predict_proba")
            level = 0.5 if level == "auto" else expit(level) if as_score else level
            cut = Cut(float(level), True)
        elif hasattr(model, "best_estimator_"):
            model = model.best_estimator_
        else:
            return Peeled(steps, model, cut)


def _dense(values: Any) -> np.ndarray:
    return np.asarray(values.toarray() if sparse.issparse(values) else values, dtype=np.float64)


def to_scorer(model: Any) -> Differentiable:
    """The score of the model's second class."""
    if isinstance(model, MLPClassifier):
        weights, biases = list(map(_dense, model.coefs_)), list(map(_dense, model.intercepts_))
        if len(weights) == 1:
            return Linear(weights[0][:, 0], float(biases[0][0]))
        return Network(weights, biases, model.activation)
    if isinstance(model, SVC | NuSVC) and model.kernel == "rbf":
        # Only `_gamma` holds the width that gamma="scale" came to.
        coef, b = _dense(model.dual_coef_)[0], float(model.intercept_[0])
        return Kernel(_dense(model.support_vectors_), coef, float(model._gamma), b)
    if hasattr(model, "coef_") and hasattr(model, "intercept_"):
        return Linear(_dense(model.coef_).ravel(), float(np.ravel(model.intercept_)[0]))
    raise InputError(
        f"Cannot attack this {type(model).__name__}. These can be: LightGBM, XGBoost, "
        "scikit-learn's boosted trees and forests, a linear classifier, an SVC with kernel "
        "'linear' or 'rbf', an MLPClassifier, and steadfair's own models."
    )


def _check_same(model: Any, ours: np.ndarray, theirs: np.ndarray, what: str) -> None:
    if not np.allclose(ours, theirs, rtol=_TOLERANCE, atol=_TOLERANCE):
        raise InputError(
            f"The {what} read from the {type(model).__name__} differ from its own by up to "
            f"{np.abs(ours - theirs).max():.3g}, so an attack on them would say nothing of it."
        )


def _expose_classifier(model: Any, X: Any, names: list[str], cut: Cut | None) -> ExposedScorer:
    slopes = np.ones(len(names))
    if has_trees(model):
        level, inclusive = cut or (0.5, False)
        reading = read_trees(model, level, inclusive=inclusive)
        cells, slopes[list(reading.categories)] = reading.cells(X), 0.0
        slopes[[j for j, kind in enumerate(getattr(X, "dtypes", ())) if kind == "category"]] = 0.0
        zeros = reading.sparse_is_missing and sparse.issparse(X)
        trees = ExposedScorer(reading.ensemble, cells, Wiring(names, slopes), zero_is_missing=zeros)
        theirs = model.predict_proba(X)[:, 1]
        _check_same(model, reading.probability(trees.scores()), theirs, "probabilities")
        return trees
    scorer, cells = to_scorer(model), _dense(X)
    if hasattr(model, "decision_function"):
        _check_same(model, scorer.score(cells), model.decision_function(X), "scores")
    if cut or not hasattr(model, "decision_function"):
        theirs = estimator_probability(model, X)
        _check_same(model, expit(scorer.score(cells)), theirs, "probabilities")
    shift = -float(logit(cut.probability)) if cut else 0.0
    return ExposedScorer(rescaled(scorer, 1.0, shift), cells, Wiring(names, slopes))


def _names_after(steps: list[Any], width: int) -> list[str]:
    try:
        return [str(name) for name in Pipeline(list(enumerate(steps))).get_feature_names_out()]
    except AttributeError:  # some step, at any depth, does not name its outputs
        return [f"input {j}" for j in range(width)]


def expose_estimator(
    estimator: Any, X: Any, columns: Sequence[str], favourable: int, cutoff: Accept | None = None
) -> tuple[ExposedScorer | ExposedRepair, list[str]]:
    """With the names of the classifier's own inputs. `favourable` is a place in `classes_`."""
    steps, classifier, cut = peel(estimator)
    Z = X
    for step in steps:
        Z = step.transform(Z)
    names = _names_after(steps, np.shape(Z)[1]) if steps else list(columns)
    inner: ExposedScorer | ExposedRepair
    if isinstance(classifier, FairClassifier):
        if classifier.classes_[favourable] != classifier.favourable_ or cut:
            raise InputError(
                f"The model was trained with the favourable class {classifier.favourable_!r}, "
                "and is attacked with that class and its own threshold."
            )
        saved = classifier.saved_model()
        given = list(getattr(classifier, "feature_names_in_", [f"x{j}" for j in range(len(names))]))
        model = replace(saved.model, cutoff=cutoff) if cutoff else saved.model  # type: ignore[type-var]
        inner = expose(model, saved.table(_named(Z, given)))
    else:
        if cutoff:
            cut = Cut(cutoff.number, True) if favourable else Cut(1 - cutoff.number, False)
        given, inner = names, _expose_classifier(classifier, Z, names, cut)
        score, second = inner.scores(), estimator.classes_[1]
        differs = (score > 0) != (np.asarray(estimator.predict(X)) == second)
        if not cutoff and (differs & (np.abs(score) > _TOLERANCE)).any():
            raise InputError(f"{estimator!r} does not predict by its own score and threshold.")
        inner = replace(inner, refuses=not favourable)
    return replace(inner, wiring=follow(steps, columns, names).then(given, inner.wiring)), names


def _named(X: Any, names: list[str]) -> Any:
    import pandas as pd

    frame = pd.DataFrame(X.toarray() if sparse.issparse(X) else X)
    return frame if set(names) == set(frame.columns) else frame.set_axis(names, axis=1)


def expose(model: Model, table: Table) -> ExposedScorer | ExposedRepair:
    """A model of raw columns, on a table's rows."""
    if isinstance(model, Outside):
        fitted, rows = model.estimator.unpacked, model.frame(table)
        return expose_estimator(fitted, rows, model.order, model.favourable, model.cutoff)[0]
    if isinstance(model, Repaired):
        table = conformed(table, model.needs(), model.categories())
        return ExposedRepair.of(model, table, expose(model.new, table), expose(model.old, table))
    if not isinstance(model, Encoded | Trained):
        raise InputError(
            "The model reads outputs from a column, which would not follow a change of the inputs, "
            "so it cannot be attacked. Give the models behind them as files, or use `distil`."
        )
    X = model.encoder.transform(conformed(table, model.needs(), model.categories()))
    wiring = Wiring.of(model.encoder)
    if isinstance(model, Encoded):
        # A cut-off accepts its ties.
        shift = 1e-9 - model.threshold if model.cutoff else 0.0
        return ExposedScorer(rescaled(model.scorer, 1.0, shift), X, wiring)
    names = [str(j) for j in range(X.shape[1])]
    inner = expose_estimator(model.estimator.unpacked, X, names, 1, model.cutoff)[0]
    return replace(inner, wiring=wiring.then(names, inner.wiring))
