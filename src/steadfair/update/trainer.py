"""A config's model, bound to a data set's training rows."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from steadfair.core.errors import InputError, suggestion
from steadfair.core.scorers import Linear
from steadfair.core.store import Tree
from steadfair.data.dataset import Dataset
from steadfair.data.encoder import Encoder
from steadfair.data.splits import Split, make_folds
from steadfair.models.foreign import pack_estimator
from steadfair.models.rules import apply_rule, own_rule
from steadfair.update.catalogue import entry, make_estimator
from steadfair.update.grid import Grid
from steadfair.update.learners import (
    EstimatorLearner,
    Fit,
    GivenLearner,
    Learner,
    Progress,
    SVMLearner,
)


@dataclass(frozen=True)
class Trainer:
    learner: Learner
    encoder: Encoder  # in the data set's encoding, which the learner's own may differ from
    inputs: Callable[[np.ndarray], np.ndarray]  # row indices → what the learner takes
    rule: Callable[[Fit], Tree]


def _seeded(path: str, defaults: dict[str, Any], seed: int, params: dict[str, Any]) -> Any:
    estimator = make_estimator(path, defaults | params)
    steady = {
        "random_state": seed,
        "n_jobs": 1 if "lightgbm" in path or "xgboost" in path else None,
    }
    known = estimator.get_params(deep=False)
    return estimator.set_params(**{k: v for k, v in steady.items() if known.get(k, 0) is None})


def _given(spec: Tree, data: Dataset, encoder: Encoder) -> Trainer:
    from steadfair.update.outside import open_outside, prediction_words

    if "path" in spec:
        rule, table = open_outside(spec, data)
    else:
        rule = {"kind": "columns", "predictions": spec["predictions"], "scores": spec["scores"]}
        table = data.table
        rule |= {"words": prediction_words(spec, data)}

    def inputs(rows: np.ndarray) -> np.ndarray:
        return np.column_stack(apply_rule(rule, table.take(rows), data.labels, spec["trust"]))

    return Trainer(GivenLearner(), encoder, inputs, lambda fit: rule)


def make_trainer(
    spec: Tree, data: Dataset, split: Split, threads: int = 1, progress: Progress | None = None
) -> Trainer:
    """The encoder learns from the split's training rows alone."""
    trained = "model" in spec
    features = (trained and spec["features"]) or data.inputs
    for name in features:
        if name not in data.inputs:
            raise InputError(
                f"`features` names {name!r}, which is not an input of the data set. "
                + suggestion(name, data.inputs)
            )
    encoder = Encoder.fit(data.table.take(split.train), features, data.encoding)
    if not trained:
        return _given(spec, data, encoder)
    if not features:
        raise InputError("The data set has no input columns left to train on.")

    model, grid = entry(spec["model"]), Grid(spec["grid"], spec["params"])
    own, defaults = encoder, model.params
    if model.categorical and data.encoding == "onehot":
        own = encoder.coded()
        defaults = defaults | {"categorical_features": own.holds("codes").tolist()}

    def inputs(rows: np.ndarray) -> np.ndarray:
        return own.transform(data.table.take(rows))

    def foreign_rule(fit: Fit) -> Tree:
        if spec["model"] == "logistic":  # as plain weights, it opens under any scikit-learn
            return own_rule(own, Linear(fit.model.coef_[0], float(fit.model.intercept_[0])))
        return {"kind": "trained", "encoder": own.parts, "estimator": pack_estimator(fit.model)}

    if model.path is None:
        svm = SVMLearner(grid, split.seed, threads, progress)
        return Trainer(svm, encoder, inputs, lambda fit: own_rule(encoder, fit.model))
    make = partial(_seeded, model.path, defaults, split.seed)
    learner = EstimatorLearner(grid, make, progress, explained=(Exception,))
    return Trainer(learner, encoder, inputs, foreign_rule)


def update_folds(data: Dataset, split: Split, folds: int, old_rows: int | None) -> np.ndarray:
    """The old model's own rows never validate, unless it has them all and is cross-fitted."""
    own = old_rows if old_rows and old_rows < len(split.train) else 0
    return make_folds(data, split, folds, skip_first=own)
