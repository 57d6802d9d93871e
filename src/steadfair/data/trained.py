"""The record of a model's training rows, by which a later study finds them in another table.

Tables grow and are sorted anew, so a row is known by a fingerprint of its inputs. Rows with equal
inputs are told apart by their order: a model cannot tell which of them it met.
"""

import hashlib
import json
from pathlib import Path

import numpy as np
from pydantic import ValidationError

from steadfair.core.errors import InputError
from steadfair.core.schema import Schema
from steadfair.data.dataset import Categories, Dataset, Table
from steadfair.data.splits import Split

TRAINED_ON = "trained_on.json"


class Record(Schema):
    table: str
    sha256: str | None
    columns: dict[str, str]  # name → `text` or `number`
    rows: list[int]  # as that table numbers them, for people to read
    fingerprints: list[str]


def _mixed(state: np.ndarray, values: np.ndarray) -> np.ndarray:
    """SplitMix64's step. Records are kept for years, so it is spelled out and never changes."""
    state = (state ^ values.astype(np.uint64)) + np.uint64(0x9E3779B97F4A7C15)
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB), (31, 1)):
        state = (state ^ (state >> np.uint64(shift))) * np.uint64(factor)
    return state


def _fingerprints(table: Table, columns: list[str]) -> np.ndarray:
    state = np.zeros(len(table), dtype=np.uint64)
    for column in (table[name] for name in sorted(columns)):
        if isinstance(column, Categories):
            digests = (hashlib.sha256(key.encode()).digest()[:8] for key in [*column.keys, ""])
            values = np.frombuffer(b"".join(digests), "<u8")[column.codes]
        else:
            # In single precision, since exports differ in their last digits. Adding 0 ends −0.
            with np.errstate(over="ignore"):
                single = np.where(np.isnan(column), np.inf, column + 0.0).astype(np.float32)
            values = single.view(np.uint32)
        state = _mixed(state, values)
    order = np.argsort(state, kind="stable")
    earlier = np.empty(len(state), dtype=np.int64)
    earlier[order] = np.arange(len(state)) - np.searchsorted(state[order], state[order])
    return _mixed(state, earlier)


def trained_on_json(data: Dataset, split: Split) -> str:
    """The rows that a study's model learnt from, with those that its outside models had seen."""
    rows = np.unique(np.r_[split.train, split.unlabelled_train, np.flatnonzero(split.marked)])
    names = data.inputs or list(data.table.columns)
    record = Record(
        table=data.about.source,
        sha256=data.about.sha256,
        columns={n: "text" if isinstance(data.table[n], Categories) else "number" for n in names},
        rows=data.table.lines[rows].tolist(),
        fingerprints=[f"{each:016x}" for each in _fingerprints(data.table, names)[rows].tolist()],
    )
    return json.dumps(record.model_dump()) + "\n"


def read_record(path: Path) -> Record:
    try:
        return Record.model_validate_json(path.read_bytes())
    except ValidationError as error:
        raise InputError(f"{path} is not the {TRAINED_ON} that a study writes.") from error


def recorded_rows(record: Record, table: Table, sha256: str | None) -> np.ndarray:
    """Which rows of a table, which has the record's columns, the model was trained on."""
    if sha256 is not None and sha256 == record.sha256:
        return np.isin(table.lines, record.rows)
    known = np.array([int(each, 16) for each in record.fingerprints], dtype=np.uint64)
    return np.isin(_fingerprints(table, list(record.columns)), known)
