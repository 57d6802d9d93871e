"""Users' tables as data frames of numbers and categories."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from steadfair.core.errors import InputError
from steadfair.data.cells import Cells, as_text, is_text, trimmed
from steadfair.data.formats import read_cells
from steadfair.data.header import Layout
from steadfair.data.numbers import Reading
from steadfair.data.times import parse_times

__all__ = ["Layout", "parse_times", "read_table", "to_frame"]

_DEFAULT = Layout()


def _categories(column: pa.ChunkedArray) -> pd.Categorical:
    encoded = (column if is_text(column) else as_text(column).dictionary_encode()).combine_chunks()
    texts = trimmed(encoded.dictionary)
    names = texts.filter(pc.not_equal(texts, "")).unique().sort()
    recode = pc.index_in(texts, names).fill_null(-1).to_numpy()
    return pd.Categorical.from_codes(
        recode[encoded.indices.to_numpy()], pd.Index(names.to_pandas()), validate=False
    )


def _stored_numbers(column: pa.ChunkedArray, rows: np.ndarray, where: str) -> np.ndarray:
    numbers = column.cast(pa.float64(), safe=False).to_numpy()
    if (infinite := np.isinf(numbers)).any():
        raise InputError(
            f"{where}, row {rows[infinite.argmax()]} is infinite. Correct or empty it."
        )
    return numbers


def _likely_mark(readings: Sequence[Reading], separator: str | None) -> str | None:
    """The decimal mark that the table's clear columns use; "?" when there is reason for doubt."""
    marks = {each[0] for reading in readings if len(each := reading.marks()) == 1}
    if len(marks) == 1:
        return marks.pop()
    return "?" if marks or separator == ";" else None


def to_frame(
    cells: Cells,
    *,
    text: Sequence[str] = (),
    numbers: Sequence[str] = (),
    present: Sequence[str] = (),
    others: bool = True,
    decimal: str | None = None,
) -> pd.DataFrame:
    """Cells as numbers and categories, in the file's order of columns. See `read_table`."""
    places = {name: cells.position(name) for name in (*text, *numbers, *present)}
    if others:
        taken = set(places.values())
        rest = {name: at for at, name in cells.names().items() if at not in taken}
        places = rest | places
    columns: dict[str, np.ndarray | pd.Categorical] = {}
    readings: dict[str, Reading] = {}
    for name, at in places.items():
        column, where = cells.columns[at], f"{cells.path}, column {name!r}"
        if name in text:
            columns[name] = _categories(column)
        elif not is_text(column):
            columns[name] = _stored_numbers(column, cells.rows, where)
        else:
            reading = Reading.of(column, cells.rows, where)
            if name in numbers or reading.holds_numbers():
                readings[name] = reading
            else:
                columns[name] = _categories(column)
    likely = _likely_mark(list(readings.values()), cells.separator)
    columns |= {name: reading.values(decimal, likely) for name, reading in readings.items()}
    ordered = {name: columns[name] for name in sorted(places, key=places.__getitem__)}
    return pd.DataFrame(ordered, index=pd.Index(cells.rows, name="row"))


def read_table(
    path: str | Path,
    *,
    text: Sequence[str] = (),
    numbers: Sequence[str] = (),
    present: Sequence[str] = (),
    others: bool = True,
    layout: Layout = _DEFAULT,
) -> pd.DataFrame:
    """Read a CSV, TSV, Parquet or Excel file. The index is each row's number in the file.

    Every named column must exist, in any letter case, and comes back under the caller's spelling.
    `text` columns are categoricals of what was typed, less outer spaces; they never fail to read.
    `numbers` are float64, or an error. `present` columns, and with `others` all that remain, are
    float64 if they hold numbers and categoricals if not. A name in `text` and another list is text.
    """
    cells = read_cells(path, [*text, *numbers, *present], others, layout)
    return to_frame(
        cells, text=text, numbers=numbers, present=present, others=others, decimal=layout.decimal
    )
