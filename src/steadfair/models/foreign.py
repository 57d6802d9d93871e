"""Other libraries' estimators inside our files: stored by skops, with their library's version."""

import warnings
from collections.abc import Sequence
from importlib.metadata import PackageNotFoundError
from typing import Any
from zipfile import ZIP_DEFLATED

import numpy as np

from steadfair.core.errors import InputError
from steadfair.core.fingerprint import library_stamp, version
from steadfair.core.store import Tree

# Beyond what skops trusts itself. None of these runs code that a file supplies.
TRUSTED = (
    "collections.OrderedDict",
    "functools.partial",  # of a function that must itself be trusted
    "lightgbm.basic.Booster",
    "lightgbm.sklearn.LGBMClassifier",
    "numpy.dtype",
    "sklearn.calibration._CalibratedClassifier",
    "sklearn.calibration._SigmoidCalibration",
    "sklearn.compose._column_transformer._RemainderColsList",
    "sklearn.ensemble._hist_gradient_boosting.binning._BinMapper",
    "sklearn.ensemble._hist_gradient_boosting.predictor.TreePredictor",
    "sklearn.metrics._dist_metrics.EuclideanDistance64",
    "sklearn.neighbors._ball_tree.BallTree",
    "sklearn.neighbors._kd_tree.KDTree",
    "sklearn.neural_network._stochastic_optimizers.AdamOptimizer",
    "sklearn.neural_network._stochastic_optimizers.SGDOptimizer",
    "sklearn.tree._tree.Tree",
    "sklearn.utils.validation.check_array",
    "xgboost.core.Booster",
    "xgboost.sklearn.XGBClassifier",
)


def _check_version(library: str, wanted: str) -> None:
    try:
        found = version(library)
    except PackageNotFoundError:
        found = "none"
    if found.split(".")[:2] != wanted.split(".")[:2]:
        raise InputError(
            f"The model was saved with {library} {wanted}, and the version here is {found}. "
            f"Install it with: pip install {library}=={wanted}"
        )


def load_skops(content: bytes, trust: Sequence[str], what: str) -> Any:
    """Open skops data that uses only trusted types."""
    import skops.io
    from sklearn.exceptions import InconsistentVersionWarning

    trusted = [*TRUSTED, *trust]
    try:
        asked = set(skops.io.get_untrusted_types(data=content)) - set(trusted)
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always", InconsistentVersionWarning)
            try:
                loaded = None if asked else skops.io.loads(content, trusted=trusted)
            finally:  # another version's estimator may fail to open, or open and mispredict
                for each in caught:
                    if isinstance(each.message, InconsistentVersionWarning):
                        _check_version("scikit-learn", each.message.original_sklearn_version)
    except InputError:
        raise
    except ImportError as error:
        raise InputError(f"{what} needs the library {error.name!r}. Install it.") from error
    except Exception as error:  # a damaged file can fail anywhere inside zipfile, json or skops
        raise InputError(
            f"{what} is damaged, or is not a skops file ({type(error).__name__}). "
            "A pickle or joblib file must be converted with skops.io.dump first."
        ) from error
    if asked:
        raise InputError(
            f"{what} holds types that are not trusted: {', '.join(sorted(asked))}. If you trust "
            "the file's source, allow each with --trust TYPE, or `trust` in a config."
        )
    return loaded


def pack_estimator(estimator: Any) -> Tree:
    import skops.io

    parts = [estimator, *estimator.get_params(deep=True).values()]
    modules = {"sklearn"} | {type(p).__module__.split(".")[0] for p in parts if hasattr(p, "fit")}
    return {
        "skops": skops.io.dumps(estimator, compression=ZIP_DEFLATED, compresslevel=1),
        "libraries": {k: v for module in sorted(modules) for k, v in library_stamp(module).items()},
    }


def unpack_estimator(packed: Tree, trust: Sequence[str]) -> Any:
    for library, wanted in packed["libraries"].items():
        if not wanted.startswith("source"):  # the user's own module has no version
            _check_version(library, wanted)
    return load_skops(packed["skops"], trust, "The model's estimator")


def logit(probability: np.ndarray) -> np.ndarray:
    p = np.clip(probability, 1e-6, 1 - 1e-6)
    return np.log(p / (1 - p))


def estimator_scores(estimator: Any, X: Any, favourable: int) -> np.ndarray:
    """Scores that rise with the class at place `favourable` in `classes_`."""
    if hasattr(estimator, "decision_function"):
        return np.ravel(estimator.decision_function(X)) * (1.0 if favourable else -1.0)
    if hasattr(estimator, "predict_proba"):
        return logit(estimator.predict_proba(X)[:, favourable])
    return np.where(estimator.predict(X) == estimator.classes_[favourable], 1.0, -1.0)
