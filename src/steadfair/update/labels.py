"""Putting the true labels and two models' predictions on one scale of 0 and 1."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from steadfair.core.errors import InputError, listing
from steadfair.data.rows import row_name
from steadfair.data.text import MANY, MISSING, canonical, categorise, find
from steadfair.metrics.flips import UNKNOWN

Column = tuple[np.ndarray, tuple[str, ...]]  # as `categorise` returns it
_BOOLEANS = {"true": "1", "false": "0"}


@dataclass(frozen=True)
class Labels:
    """1 stands for `favourable`, or for either class when that is None. Truth may be UNKNOWN."""

    truth: np.ndarray
    old: np.ndarray
    new: np.ndarray
    favourable: str | None


def _title(values: Any, argument: str) -> str:
    name = getattr(values, "name", None)
    return f"Column {name!r}" if isinstance(name, str) else argument


def _key(value: object) -> str:
    key = canonical(value) or ""
    return _BOOLEANS.get(key, key)


def _is_fraction(name: str) -> bool:
    try:
        return not float(name.replace(",", ".")).is_integer()
    except ValueError:
        return False


def _too_many(values: Any, argument: str, column: Column, known: list[str]) -> InputError:
    title, (codes, names) = _title(values, argument), column
    if any(map(_is_fraction, names[:50])):
        return InputError(
            f"{title} holds scores or probabilities ({listing(names, 4)}). "
            "Give the decisions: apply the model's threshold first."
        )
    if len(names) > 2:
        rarest = int(np.bincount(codes[codes >= 0]).argmin())
        return InputError(
            f"{title} holds {len(names):,} different values: {listing(names)}. An audit needs two "
            f"classes. The rarest, {names[rarest]!r}, is first in "
            f"{row_name(values, int((codes == rarest).argmax()))}."
        )
    return InputError(
        f"{title} holds {listing(names)}, but the labels are {listing(known)}. "
        "Write labels and predictions in the same two values."
    )


def encode_labels(y_true: Any, y_old: Any, y_new: Any, favourable: object) -> Labels:
    given = {"y_true": y_true, "y_old": y_old, "y_new": y_new}
    columns = {argument: categorise(values, few=True) for argument, values in given.items()}
    for argument, column in columns.items():
        if len(column[1]) > MANY:
            raise _too_many(given[argument], argument, column, [])
    for argument in ("y_old", "y_new"):
        if (empty := columns[argument][0] < 0).any():
            others = int(empty.sum()) - 1
            raise InputError(
                f"{_title(given[argument], argument)} has no prediction in "
                f"{row_name(given[argument], int(empty.argmax()))}"
                f"{f' and {others:,} more' if others else ''}. "
                "Both models must predict every row."
            )

    # R and databases export an unknown label as NA or NULL. It is a class only if predicted.
    predicted = {_key(name) for argument in ("y_old", "y_new") for name in columns[argument][1]}
    unknown = set(MISSING) - predicted
    classes: dict[str, str] = {}
    for argument, (_, names) in columns.items():
        names = tuple(name for name in names if _key(name) not in unknown)
        if not names:
            raise InputError(
                f"{_title(y_true, argument)} has no labels, so nothing can be audited."
            )
        merged = {_key(name): name for name in names} | classes
        if len(merged) > 2:
            raise _too_many(given[argument], argument, columns[argument], list(classes.values()))
        classes = merged

    keys = sorted(classes)
    positive = keys[-1]
    if favourable is not None:
        at = keys.index(_key(favourable)) if _key(favourable) in keys else find(favourable, keys)
        if at is None:
            raise InputError(
                f"The favourable outcome {str(favourable)!r} is not among the labels, "
                f"which are {listing(classes[key] for key in keys)}."
            )
        positive = keys[at]

    def scaled(codes: np.ndarray, names: tuple[str, ...]) -> np.ndarray:
        scale = [UNKNOWN if _key(name) in unknown else _key(name) == positive for name in names]
        return np.array([*scale, UNKNOWN], dtype=np.int8)[codes]

    truth, old, new = (scaled(*column) for column in columns.values())
    return Labels(truth, old, new, None if favourable is None else classes[positive])
