"""Users' rows in the form that a model reads, whatever types pandas has given them."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from math import isfinite
from typing import Any

import numpy as np

from steadfair.core.errors import InputError, listing, suggestion
from steadfair.data.dataset import Categories, Column, Table
from steadfair.data.text import MISSING, canonical

Known = Mapping[str, Collection[str]]
# The keys of the words that pandas.read_csv turns into NaN.
READ_AS_NAN = ("na", "n/a", "#n/a", "#na", "<na>", "nan", "null", "none")
_NUMBERS = (int, float, np.integer, np.floating)
_FEW_ROWS = 16  # up to here, a loop over the cells is faster than pandas
_BLOCK_CELLS = 500_000


def _retyped(name: str, what: str) -> InputError:
    return InputError(
        f"Column {name!r} {what}. Read it as typed: pd.read_csv(..., converters={{{name!r}: str}})."
    )


def _by_number(keys: Collection[str]) -> dict[float, list[str]]:
    found: dict[float, list[str]] = {}
    for key in keys:
        try:
            found.setdefault(float(key), []).append(key)
        except ValueError:
            continue
    return found


def _keys(name: str, values: Sequence[Any], known: Collection[str]) -> list[str]:
    """Each value's key. A number stands for the known code that reads as it, as 1 does for `01`."""
    keys = [value if value in known else canonical(value) or "" for value in values]
    numbers = [
        at
        for at, value in enumerate(values)
        if isinstance(value, _NUMBERS) and not isinstance(value, bool) and keys[at]
    ]
    codes = _by_number(known) if numbers else {}
    for at in numbers:
        same = codes.get(float(values[at]), [keys[at]])
        if isinstance(values[at], int | np.integer):  # exact, where a float has lost digits
            same = [key for key in same if not key.isdecimal() or int(key) == values[at]]
        if len(same) > 1:
            raise _retyped(name, f"holds {keys[at]}, which may be any of {listing(sorted(same))}")
        keys[at] = same[0] if same else keys[at]
    return keys


def _categories(
    name: str, codes: np.ndarray, values: Sequence[Any], known: Collection[str]
) -> Categories:
    names = [str(value).strip() for value in values]
    return Categories(codes, _keys(name, values, known), names)


def _check_nan(name: str, keys: Collection[str], known: Collection[str]) -> None:
    if lost := [word for word in READ_AS_NAN if word in known and word not in keys]:
        raise _retyped(name, f"holds NaN, which may be empty or the category {lost[0].upper()!r}")


def _number(name: str, value: Any, row: object) -> float:
    try:
        if isfinite(number := float(value)) or number != number:
            return number
    except (TypeError, ValueError, OverflowError):
        if canonical(value) in (None, *MISSING):
            return np.nan
    raise InputError(
        f"Column {name!r} holds {str(value)!r} in row {row}, "
        "where a finite number or an empty cell is needed."
    )


def _numbers(name: str, codes: np.ndarray, values: Sequence[Any], rows: Any) -> np.ndarray:
    numbers = np.full(len(values) + 1, np.nan)
    for code, first in zip(*np.unique(codes, return_index=True), strict=True):
        if code >= 0:
            numbers[code] = _number(name, values[code], rows[first])
    return numbers[codes]


def _from_cells(name: str, cells: Any, kind: str, known: Collection[str], rows: Any) -> Column:
    if kind == "number":
        return np.array([_number(name, cell, row) for cell, row in zip(cells, rows, strict=True)])
    column = _categories(name, np.arange(len(cells)), cells, known)
    if any(
        cell is not None and not isinstance(cell, str) and not key
        for cell, key in zip(cells, column.keys, strict=True)
    ):
        _check_nan(name, column.keys, known)
    return column


def from_series(name: str, series: Any, kind: str, known: Collection[str]) -> Column:
    if kind == "number" and series.dtype.kind in "fiub":
        numbers = series.to_numpy(dtype=float, na_value=np.nan)
        if (infinite := np.isinf(numbers)).any():
            _number(name, numbers[infinite.argmax()], series.index[infinite.argmax()])
        return numbers
    codes, values = series.factorize()
    if kind == "number":
        return _numbers(name, codes, values.tolist(), series.index)
    column = _categories(name, codes, values.tolist(), known)
    if codes.min(initial=0) < 0:
        _check_nan(name, column.keys, known)
    return column


def check_columns(wanted: Collection[str], given: Sequence[Any]) -> dict[str, int]:
    """Where each wanted column is among those given."""
    places = {str(name): at for at, name in enumerate(given)}
    for name in wanted:
        if name not in places:
            raise InputError(f"The model needs a column {name!r}. {suggestion(name, places)}")
        if len(places) < len(given) and sum(str(each) == name for each in given) > 1:
            raise InputError(f"There are several columns named {name!r}. Keep one.")
    return places


def read_rows(rows: Any, needs: Mapping[str, str], known: Known) -> Table:
    """A data frame, or a mapping from columns to one row's values."""
    if isinstance(rows, Mapping):
        places, lines = check_columns(needs, list(rows)), np.zeros(1, int)
        cells: Any = [[value] for value in rows.values()]
    else:
        places, lines = check_columns(needs, rows.columns.tolist()), rows.index.to_numpy()
        if len(rows) > _FEW_ROWS:
            series = {name: rows.iloc[:, places[name]] for name in needs}
            return Table(
                {n: from_series(n, series[n], needs[n], known.get(n, ())) for n in needs}, lines
            )
        cells = rows.to_numpy(dtype=object).T.tolist()
    columns = {
        name: _from_cells(name, cells[places[name]], kind, known.get(name, ()), lines)
        for name, kind in needs.items()
    }
    return Table(columns, lines)


def conformed(table: Table, needs: Mapping[str, str], known: Known) -> Table:
    """A table that was read for a study or another model, with each column in this one's form."""
    columns = {name: table[name] for name in needs}
    for name, column in columns.items():
        if isinstance(column, Categories) and needs[name] == "number":
            columns[name] = _numbers(name, column.codes, column.names, table.lines)
        elif not isinstance(column, Categories) and needs[name] == "text":
            values, codes = np.unique(column, return_inverse=True)
            columns[name] = _categories(name, codes, values.tolist(), known.get(name, ()))
    return Table(columns, table.lines)


def blocks(table: Table, width: int) -> Iterator[Table]:
    """The rows in blocks that take the same memory once encoded, however many there are."""
    step = max(256, _BLOCK_CELLS // max(1, width))
    if len(table) <= step:
        yield table
        return
    for start in range(0, len(table), step):
        rows: Any = slice(start, start + step)
        yield table.take(rows)
