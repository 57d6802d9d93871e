"""Writing tables that a spreadsheet can open safely."""

import bz2
import csv
import gzip
import lzma
from collections.abc import Callable, Iterable
from contextlib import nullcontext
from pathlib import Path
from typing import Any

import pandas as pd

from steadfair.core.files import whole_file

_COMPRESSION: dict[str, Callable[..., Any]] = {
    ".gz": lambda file, mode: gzip.GzipFile("", mode, 6, file),
    ".bz2": bz2.open,
    ".xz": lzma.open,
}
# A spreadsheet runs a cell that starts with one of these, unless the cell is a number.
_FORMULA = r"\s*[=+\-@]|[\t\r]"
_NUMBER = r"\s*[+-]+(?:inf|[$€£¥₹]?[\d.,'’ \xa0]*(?:[eE][+-]?\d+)? ?[%$€£¥₹]?)\s*"


def _as_text(values: Any) -> pd.Series:
    """Text, with an apostrophe before whatever would run as a formula."""
    text = pd.Series(values).astype("str")
    runs = text.str.match(_FORMULA)
    if runs.any():
        runs &= ~text.str.fullmatch(_NUMBER)
    return text.mask(runs, "'" + text) if runs.any() else text


def _to_csv(frame: pd.DataFrame, **options: Any) -> Any:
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
    return safe.to_csv(index=False, lineterminator="\n", quoting=quoting, **options)


def csv_text(frame: pd.DataFrame) -> str:
    return _to_csv(frame)


def write_csv(
    frames: pd.DataFrame | Iterable[pd.DataFrame], path: Path, separator: str = ","
) -> None:
    """Write a frame, or its blocks, as UTF-8 without the index.

    It is compressed if the name ends in .gz, .bz2 or .xz. A new file is its owner's alone.
    """
    compress = _COMPRESSION.get(path.suffix.lower())
    with (
        whole_file(path.resolve(), private=True) as file,
        compress(file, "wb") if compress else nullcontext(file) as stream,
    ):
        for at, frame in enumerate([frames] if isinstance(frames, pd.DataFrame) else frames):
            stream.write(_to_csv(frame, sep=separator, header=at == 0).encode())
