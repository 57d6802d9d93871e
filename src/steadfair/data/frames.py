"""From a pandas frame to the NumPy table that models read."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from steadfair.core.errors import InputError
from steadfair.data.dataset import Categories, Column, Table
from steadfair.data.rows import row_name, title
from steadfair.data.text import MISSING, canonical, categorise


def as_categories(values: pd.Series) -> Categories:
    codes, names = categorise(values)
    own, spellings = values.factorize()
    typed = None
    if len(spellings) > len(names):
        keys = [canonical(each) or "" for each in spellings]
        typed = Categories(own, keys, [str(each).strip() for each in spellings])
    return Categories(codes, [str(canonical(name)) for name in names], list(names), typed)


def as_numbers(values: pd.Series) -> np.ndarray:
    numbers = pd.to_numeric(values, errors="coerce").to_numpy(dtype=float, na_value=np.nan)
    odd = ~np.isfinite(numbers) & values.notna().to_numpy()
    if odd.any() and not pd.api.types.is_numeric_dtype(values):
        odd[odd] = ~values[odd].astype(str).str.strip().str.lower().isin(("", *MISSING))
    if odd.any():
        row = int(np.argmax(odd))
        raise InputError(
            f"Column {values.name!r} holds {str(values.iloc[row])!r} in row {values.index[row]}, "
            "where a finite number or an empty cell is needed."
        )
    return numbers


def as_weights(values: Any) -> np.ndarray:
    """A weight for each row, from a column, an array or a list."""
    name = title(values, "sample_weight")
    if np.ndim(values) != 1:
        raise InputError(f"{name} must hold one number for each row.")
    given = values if isinstance(values, pd.Series) else pd.Series(np.asarray(values))
    weights = pd.to_numeric(given, errors="coerce").to_numpy(dtype=float, na_value=np.nan)
    if (odd := ~np.isfinite(weights) | (weights < 0)).any():
        cell = given.iloc[row := int(odd.argmax())]
        raise InputError(
            f"{name} holds {'nothing' if pd.isna(cell) else repr(str(cell))} in "
            f"{row_name(values, row)}. Every row needs a weight of 0 or more."
        )
    if not weights.any():
        raise InputError(f"{name} is zero in every row. Some weight must be above zero.")
    return weights


def emptied(values: pd.Series, missing: Sequence[str]) -> pd.Series:
    """The column with an empty cell for each of the user's own marks of a missing value."""
    if not missing:
        return values
    if pd.api.types.is_numeric_dtype(values) and not pd.api.types.is_bool_dtype(values):
        return values.mask(values.isin(pd.to_numeric(pd.Series(missing), errors="coerce")))
    keys = set(map(canonical, missing))
    marks = [value for value in values.dropna().unique() if canonical(value) in keys]
    if isinstance(values.dtype, pd.CategoricalDtype):
        return values.cat.remove_categories(marks)
    return values.mask(values.isin(marks))


def as_column(values: pd.Series, kind: str = "any") -> Column:
    """`kind` is `text`, `number`, or `any` to follow the column's own type."""
    numeric = pd.api.types.is_numeric_dtype(values) and not pd.api.types.is_bool_dtype(values)
    if kind == "number" or (kind == "any" and numeric):
        return as_numbers(values)
    return as_categories(values)


def as_table(
    frame: pd.DataFrame,
    kinds: Mapping[str, str],
    missing: Mapping[str, Sequence[str]] | None = None,
) -> Table:
    columns = {
        name: as_column(emptied(frame[name], (missing or {}).get(name, ())), kind)
        for name, kind in kinds.items()
    }
    return Table(columns, frame.index.to_numpy())
