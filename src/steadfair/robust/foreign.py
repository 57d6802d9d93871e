"""Users' own scikit-learn models as score functions that can be attacked and certified."""

from typing import Any

import numpy as np
from scipy import sparse
from sklearn.neural_network import MLPClassifier
from sklearn.svm import SVC, NuSVC

from steadfair.core.errors import InputError
from steadfair.core.scorers import Kernel, Linear, Network, Scorer


def dense(values: Any) -> np.ndarray:
    return np.asarray(values.toarray() if sparse.issparse(values) else values, dtype=np.float64)


def to_scorer(model: Any, sign: float) -> Scorer:
    """The model's score, times `sign`: +1 if `classes_[1]` is the favourable outcome, else −1."""
    if isinstance(model, MLPClassifier):
        weights = [dense(W) for W in model.coefs_]
        biases = [dense(b) for b in model.intercepts_]
        weights[-1], biases[-1] = sign * weights[-1], sign * biases[-1]
        if len(weights) == 1:
            return Linear(weights[0][:, 0], float(biases[0][0]))
        return Network(weights, biases, model.activation)
    if isinstance(model, SVC | NuSVC) and model.kernel == "rbf":
        # Only `_gamma` holds the width that gamma="scale" came to.
        coef, b = dense(model.dual_coef_)[0], float(model.intercept_[0])
        return Kernel(dense(model.support_vectors_), sign * coef, float(model._gamma), sign * b)
    if hasattr(model, "coef_") and hasattr(model, "intercept_"):
        b = float(np.ravel(model.intercept_)[0])
        return Linear(sign * dense(model.coef_).ravel(), sign * b)
    raise InputError(
        f"Cannot attack {model!r}. evaluate_robustness takes a linear classifier, an SVC with "
        "kernel 'linear' or 'rbf', an MLPClassifier or a RobustFairClassifier."
    )
