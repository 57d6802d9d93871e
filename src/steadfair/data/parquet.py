"""Reading the cells of a Parquet file, or of a folder of parts as Spark writes it."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from urllib.parse import unquote

import numpy as np
import pyarrow as pa
import pyarrow.parquet

from steadfair.core.errors import InputError
from steadfair.data.cells import Cells, Others, check_size, kept_positions, packed
from steadfair.data.files import table_files
from steadfair.data.header import check_columns

_BLOCK_CELLS = 1_000_000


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


def _partition(folder: Path, part: Path) -> dict[str, str]:
    """The columns that a part's place gives it, as in sex=F/. They stay text, so 01 is not 1."""
    pairs = [name.partition("=") for name in part.relative_to(folder).parts[:-1] if "=" in name]
    return {
        unquote(name): "" if value == "__HIVE_DEFAULT_PARTITION__" else unquote(value)
        for name, _, value in pairs
    }


def _column(batch: pa.RecordBatch, name: str, schema: pa.Schema, place: dict[str, str]) -> pa.Array:
    if name not in schema.names:
        return pa.repeat(place.get(name, ""), batch.num_rows)
    kind = schema.field(name).type
    stored = name in batch.schema.names
    return _plain(batch[name].cast(kind) if stored else pa.nulls(batch.num_rows, kind))


def read_parquet(path: Path, named: Sequence[str], others: Others, whole: bool) -> Iterator[Cells]:
    """Rows are numbered from 1, through the parts in the order of their names."""
    parts = {file: pyarrow.parquet.read_metadata(file) for file in table_files(path)}
    schemas = [each.schema.to_arrow_schema() for each in parts.values()]
    if twice := [n for n in schemas[0].names if schemas[0].names.count(n) > 1]:
        raise InputError(f"{path} has several columns named {twice[0]!r}. Rename them.")
    try:
        schema = pa.unify_schemas(schemas, promote_options="permissive")
    except pa.ArrowException as error:
        raise InputError(f"The parts of {path} do not form one table: {error}.") from error
    places = {file: _partition(path, file) for file in parts}
    names = dict.fromkeys([*schema.names, *(name for place in places.values() for name in place)])
    header = [name for name in names if not name.startswith("__index_level_")]
    check_columns(path, header, named)
    keep = kept_positions(path, header, named, others)
    if not (count := sum(each.num_rows for each in parts.values())):
        raise InputError(f"{path} has no rows.")
    if whole:
        check_size(path, count, len(keep))
    done, size = 0, min(65_536, 1000 + _BLOCK_CELLS // max(1, len(keep)))
    for part, place in places.items():
        with pyarrow.parquet.ParquetFile(part) as file:
            stored = [header[at] for at in keep if header[at] in file.schema_arrow.names]
            for batch in file.iter_batches(size, columns=stored):
                columns = {
                    at: pa.chunked_array([packed(_column(batch, header[at], schema, place))])
                    for at in keep
                }
                yield Cells(path, header, columns, done + 1 + np.arange(batch.num_rows))
                done += batch.num_rows
