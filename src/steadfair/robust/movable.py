"""Which columns of a plain array the attacker moves."""

import warnings
from collections.abc import Sequence
from numbers import Integral
from typing import Any

import numpy as np

from steadfair.core.errors import InputError, suggestion
from steadfair.models.arguments import checked_number


def movable_columns(given: Any, X: np.ndarray, names: Sequence[str]) -> np.ndarray:
    """From None or "numeric" (columns with over two values), "all", names, positions or a mask."""
    width = X.shape[1]
    if given is None or isinstance(given, str) and given == "numeric":
        return ((X.min(axis=0) < X) & (X.max(axis=0) > X)).any(axis=0)
    if isinstance(given, str) and given == "all":
        return np.ones(width, dtype=bool)
    chosen = list(given) if np.iterable(given) and not isinstance(given, str) else [given]
    if chosen and all(isinstance(each, bool | np.bool_) for each in chosen):
        if len(chosen) != width:
            raise InputError(f"movable is a mask of {len(chosen)}, but X has {width} columns.")
        if hasattr(given, "iloc") and names and set(given.index) == set(names):
            return given[list(names)].to_numpy(dtype=bool)
        if hasattr(given, "iloc") and list(given.index) != list(range(width)):
            raise InputError("movable is a mask whose index is not the columns of X.")
        return np.array(chosen)
    mask = np.zeros(width, dtype=bool)
    for each in chosen:
        if isinstance(each, str) and each not in names:
            advice = suggestion(each, names) if names else "X has no column names; give positions."
            raise InputError(f"movable names {each!r}, which is not a column of X. {advice}")
        place = names.index(each) if isinstance(each, str) else each
        mask[checked_number("movable", place, 0, width - 1, Integral)] = True
    return mask


def check_threat(X: np.ndarray, movable: np.ndarray) -> None:
    if not movable.any():
        raise InputError(
            "No column of X is movable, so nothing could be attacked. By default only columns with "
            "more than two values move: name others in movable, or pass movable='all'."
        )
    spreads = np.array([X[:, column].std() for column in np.flatnonzero(movable)])
    if not 0.2 < spreads.max() < 5:
        warnings.warn(
            f"The widest movable column has a standard deviation of {spreads.max():.3g}, and rho "
            "is measured in X's own units. Put a StandardScaler before the model.",
            stacklevel=3,
        )
