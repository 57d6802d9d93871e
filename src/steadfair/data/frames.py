"""From a pandas frame to the NumPy table that models read."""

import numpy as np
import pandas as pd

from steadfair.core.errors import InputError
from steadfair.data.dataset import Categories, Column, Table
from steadfair.data.text import canonical, categorise


def as_categories(values: object) -> Categories:
    codes, names = categorise(values)
    return Categories(codes, [str(canonical(name)) for name in names], list(names))


def as_numbers(values: pd.Series) -> np.ndarray:
    numbers = pd.to_numeric(values, errors="coerce").to_numpy(dtype=float, na_value=np.nan)
    odd = ~np.isfinite(numbers) & values.notna().to_numpy()
    if odd.any():
        row = int(np.argmax(odd))
        raise InputError(
            f"Column {values.name!r} holds {str(values.iloc[row])!r} in row {values.index[row]}, "
            "where a finite number or an empty cell is needed."
        )
    return numbers


def as_column(values: pd.Series, kind: str = "any") -> Column:
    """`kind` is `text`, `number`, or `any` to follow the column's own type."""
    numeric = pd.api.types.is_numeric_dtype(values) and not pd.api.types.is_bool_dtype(values)
    if kind == "number" or (kind == "any" and numeric):
        return as_numbers(values)
    return as_categories(values)


def as_table(frame: pd.DataFrame, kinds: dict[str, str]) -> Table:
    columns = {name: as_column(frame[name], kind) for name, kind in kinds.items()}
    return Table(columns, frame.index.to_numpy())
