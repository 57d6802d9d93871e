"""Groups of people, from one sensitive column or the combinations of several."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from steadfair.core.errors import InputError
from steadfair.core.limits import check_limit
from steadfair.data.rows import check_same_rows
from steadfair.data.text import categorise

_ADVICE = "Merge rare values, or put a numeric column such as age into bands."


@dataclass(frozen=True)
class Groups:
    """Each row's position in `names`; −1 for a row with no group."""

    codes: np.ndarray
    names: tuple[str, ...]


def _columns(features: Any) -> list[Any]:
    if isinstance(features, Mapping):
        check_same_rows({str(name): values for name, values in features.items()})
        return list(features.values())
    if hasattr(features, "iloc") and features.ndim == 2:
        return [features.iloc[:, at] for at in range(features.shape[1])]
    if getattr(features, "ndim", None) == 1:
        return [features]
    array = np.asarray(features, dtype=object if isinstance(features, list | tuple) else None)
    if array.ndim not in (1, 2):
        raise InputError(
            "sensitive_features must hold a value for each row, or a column for each attribute, "
            f"but found {features!r:.60}."
        )
    return [array] if array.ndim == 1 else list(array.T)


def _joined(parts: tuple[str, ...]) -> str:
    """Quoting a part that holds the separator keeps two combinations from sharing a name."""
    return " & ".join(
        json.dumps(part, ensure_ascii=False) if "&" in part or '"' in part else part
        for part in parts
    )


def encode_groups(sensitive_features: Any) -> Groups:
    """The groups of one column, or the combinations that occur in several.

    A row with any empty part has no group.
    """
    columns = _columns(sensitive_features)
    if not columns:
        raise InputError("sensitive_features has no columns.")
    codes, names = categorise(columns[0], few=True)
    check_limit("groups", len(names), "The sensitive column", _ADVICE)
    if len(columns) == 1:
        return Groups(codes, names)

    parts: list[tuple[str, ...]] = [(name,) for name in names]
    for column in columns[1:]:
        more, names = categorise(column, few=True)
        check_limit("groups", len(names), "A sensitive column", _ADVICE)
        known = (codes >= 0) & (more >= 0)
        pairs = codes[known] * len(names) + more[known]
        occurs = np.bincount(pairs) > 0
        check_limit("groups", int(occurs.sum()), "The combination of sensitive columns", _ADVICE)
        parts = [
            (*parts[pair // len(names)], names[pair % len(names)])
            for pair in np.flatnonzero(occurs)
        ]
        codes = np.full(len(known), -1, dtype=np.int32)
        codes[known] = (np.cumsum(occurs, dtype=np.int32) - 1)[pairs]
    return Groups(codes, tuple(_joined(each) for each in parts))
