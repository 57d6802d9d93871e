"""Reading a table's cells from whichever format its name says: text, Parquet or a workbook."""

import lzma
import zipfile
import zlib
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import numpy as np
import pyarrow as pa
from python_calamine import CalamineError, CalamineWorkbook

from steadfair.core.errors import InputError, suggestion
from steadfair.data.cells import Cells, check_size, gather, kept_positions, packed
from steadfair.data.delimited import read_delimited
from steadfair.data.header import SEARCHED_ROWS, Layout, check_columns, find_header
from steadfair.data.text import find

PARQUET = (".parquet", ".pq")
WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
_DAMAGED = (
    OSError,
    EOFError,
    UnicodeError,
    lzma.LZMAError,
    zlib.error,
    zipfile.BadZipFile,
    pa.ArrowException,
    CalamineError,
)


def _object_text(value: object) -> str | None:
    if isinstance(value, bytes):
        return value.decode(errors="backslashreplace")
    return None if value is None else str(value)


def _plain(column: pa.Array) -> pa.Array:
    """A Parquet column as numbers or as text."""
    kind, types = column.type, pa.types
    if types.is_dictionary(kind):
        return _plain(column.cast(kind.value_type))
    if types.is_float16(kind):
        return column.cast(pa.float32())  # Arrow has no arithmetic on halves
    if types.is_integer(kind) or types.is_floating(kind) or types.is_decimal(kind):
        return column
    with suppress(pa.ArrowInvalid, pa.ArrowNotImplementedError):  # lists, records and raw bytes
        return column.cast(pa.string())
    return pa.array(map(_object_text, column.to_pylist()), pa.string())


def _read_parquet(path: Path, named: Sequence[str], others: bool) -> Cells:
    from pyarrow.parquet import ParquetFile

    with ParquetFile(path) as file:
        header = [name for name in file.schema_arrow.names if not name.startswith("__index_level_")]
        check_columns(path, header, named)
        keep = kept_positions(path, header, named, others)
        if twice := [header[at] for at in keep if header.count(header[at]) > 1]:
            raise InputError(f"{path} has several columns named {twice[0]!r}. Rename them.")
        check_size(path, file.metadata.num_rows, len(keep))
        rows = np.arange(1, file.metadata.num_rows + 1)
        if not len(rows):
            raise InputError(f"{path} has no rows.")
        parts: dict[int, list[pa.Array]] = {at: [] for at in keep}
        for batch in file.iter_batches(columns=[header[at] for at in keep]):
            for at in keep:
                parts[at].append(packed(_plain(batch[header[at]])))
    return Cells(path, header, {at: pa.chunked_array(each) for at, each in parts.items()}, rows)


def _cell_text(value: object) -> str:
    if not isinstance(value, float):
        return str(value)
    if value.is_integer():
        return str(int(value))
    # Beside text with decimal commas, the number 1.234 must not pass for a thousand.
    return f"{value}0" if repr(value)[-4:-3] == "." else repr(value)


def _sheet_column(values: Sequence[object]) -> pa.Array:
    if all(type(value) in (int, float) or value == "" for value in values):
        return pa.array([None if value == "" else value for value in values], pa.float64())
    return pa.array([_cell_text(value) for value in values], pa.string())


def _read_workbook(path: Path, named: Sequence[str], others: bool, layout: Layout) -> Cells:
    with path.open("rb") as file, CalamineWorkbook.from_filelike(file) as book:
        names = book.sheet_names
        if layout.sheet is not None:
            if (at := find(layout.sheet, names)) is None:
                hint = suggestion(layout.sheet, names)
                raise InputError(f"{path} has no sheet {layout.sheet!r}. {hint}")
            names = [names[at]]
        sheets = {name: book.get_sheet_by_name(name, load_merged_cells=False) for name in names}
    most = SEARCHED_ROWS + (layout.header_row or 0)
    heads = {
        name: [list(map(_cell_text, row)) for row in sheet.to_python(False, nrows=most)]
        for name, sheet in sheets.items()
    }
    name, at = find_header(path, heads, named, layout.header_row)
    header = heads[name][at]
    if len(alike := [each for each, rows in heads.items() if header in rows]) > 1:
        raise InputError(
            f"{path} has the same columns in the sheets {alike}. Name one with `sheet`."
        )
    keep = kept_positions(path, header, named, others)
    rows = sheets[name].to_python(skip_empty_area=False, preserve_errors=True)[at + 1 :]
    columns = [_sheet_column(values) for values in zip(*rows, strict=True)]
    batch = pa.RecordBatch.from_arrays(columns, [str(at) for at in range(len(columns))])
    return gather(path, header, [(batch, at + 2 + np.arange(len(rows)))], keep)


def read_cells(path: str | Path, named: Sequence[str], others: bool, layout: Layout) -> Cells:
    """The cells of the named columns, which must exist, and with `others` of all the rest."""
    path = Path(path)
    if not path.is_file():
        problem = "is a folder or a stream, not a file" if path.exists() else "does not exist"
        raise InputError(f"The table {path} {problem}.")
    try:
        if path.suffix.lower() in PARQUET:
            return _read_parquet(path, named, others)
        if path.suffix.lower() in WORKBOOKS:
            return _read_workbook(path, named, others, layout)
        return read_delimited(path, named, others, layout)
    except _DAMAGED as error:
        raise InputError(
            f"{path} cannot be read: {error}. Is it damaged, or in another format than its "
            "name says?"
        ) from error
