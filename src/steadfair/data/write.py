"""Writing files whole or not at all, and tables that a spreadsheet can open safely."""

import csv
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import pandas as pd

# A spreadsheet runs a cell that starts with one of these, unless the cell is a number.
_FORMULA = r"\s*[=+\-@]|[\t\r]"
_NUMBER = r"\s*[+-]+(?:inf|[$€£¥₹]?[\d.,'’ \xa0]*(?:[eE][+-]?\d+)? ?[%$€£¥₹]?)\s*"


@contextmanager
def whole_file(path: str | Path) -> Iterator[Path]:
    """A path to write to, which replaces `path` only if the block ends without an error."""
    path = Path(path).resolve()
    path.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=path.parent, prefix=".writing-") as folder:
        draft = Path(folder) / path.name
        yield draft
        draft.replace(path)


def _as_text(values: Any) -> pd.Series:
    """Text, with an apostrophe before whatever would run as a formula."""
    text = pd.Series(values).astype("str")
    runs = text.str.match(_FORMULA)
    if runs.any():
        runs &= ~text.str.fullmatch(_NUMBER)
    return text.mask(runs, "'" + text) if runs.any() else text


def _to_csv(frame: pd.DataFrame, path: Path | None, separator: str) -> Any:
    safe = frame.reset_index(drop=True)
    quoting: Any = csv.QUOTE_MINIMAL
    for at, dtype in enumerate(frame.dtypes):
        if not pd.api.types.is_numeric_dtype(dtype):
            text = _as_text(safe.iloc[:, at])
            safe.isetitem(at, text)
            # The csv module leaves a lone carriage return unquoted, where it would end the row.
            if text.str.contains("\r", regex=False).any():
                quoting = csv.QUOTE_ALL
    safe.columns = _as_text(list(frame.columns))
    return safe.to_csv(path, sep=separator, index=False, lineterminator="\n", quoting=quoting)


def csv_text(frame: pd.DataFrame) -> str:
    return _to_csv(frame, None, ",")


def write_csv(frame: pd.DataFrame, path: str | Path, separator: str = ",") -> None:
    """Write UTF-8 without the index, compressed if the name ends in .gz, .bz2, .xz or .zip."""
    with whole_file(path) as draft:
        _to_csv(frame, draft, separator)
