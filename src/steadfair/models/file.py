"""Model files: a tree of plain values and arrays, written by skops. Loading runs no code."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from zipfile import ZIP_DEFLATED

import numpy as np
import pandas as pd

from steadfair.core.errors import InputError, suggestion
from steadfair.core.store import Tree
from steadfair.data.dataset import Labels
from steadfair.data.frames import as_categories, as_table
from steadfair.data.rows import check_same_rows
from steadfair.models.foreign import load_skops
from steadfair.models.rules import FORMAT, FORMAT_VERSION, apply_rule, needs

_BLOCK_ROWS = 200_000


def model_bytes(tree: Tree) -> bytes:
    import skops.io

    return skops.io.dumps(tree, compression=ZIP_DEFLATED, compresslevel=1)


@dataclass(frozen=True)
class Model:
    """A saved model with its preprocessing. `about` says how it was made."""

    rule: Tree
    labels: Labels
    about: Tree
    trust: Sequence[str] = ()

    @property
    def old_column(self) -> str | None:
        """The column of old predictions that the model needs, if it needs one."""
        old = self.rule.get("old", {})
        return old.get("predictions") if old.get("kind") == "columns" else None

    def _columns(self, kind: str) -> list[str]:
        found = needs(self.rule).items()
        return [name for name, each in found if each == kind and name != self.old_column]

    @property
    def text_columns(self) -> list[str]:
        return self._columns("text")

    @property
    def number_columns(self) -> list[str]:
        return self._columns("number")

    def predict(self, frame: pd.DataFrame, old: Any = None) -> np.ndarray:
        """The user's own labels, as text. `old` stands in for the column of old predictions."""
        if old is not None and self.old_column is None:
            raise InputError("This model takes no column of old predictions; leave `old` out.")
        kinds = needs(self.rule)
        if old is not None:
            check_same_rows({"the table": frame, "old": old})
            del kinds[str(self.old_column)]
        for name in kinds:
            if name not in frame.columns:
                raise InputError(
                    f"The model needs a column {name!r}. {suggestion(name, frame.columns)}"
                )
        table = as_table(frame, kinds)
        if old is not None:
            table.columns[str(self.old_column)] = as_categories(old)
        accepted = np.zeros(len(table), dtype=bool)
        for start in range(0, len(table), _BLOCK_ROWS):
            rows = np.arange(start, min(start + _BLOCK_ROWS, len(table)))
            accepted[rows] = apply_rule(self.rule, table.take(rows), self.labels, self.trust)[0]
        return np.where(accepted, self.labels.favourable, self.labels.unfavourable)


def is_model_tree(loaded: Any) -> bool:
    return isinstance(loaded, dict) and loaded.get("format") == FORMAT


def model_from_tree(tree: Tree, path: Path, trust: Sequence[str]) -> Model:
    if tree.get("format_version") != FORMAT_VERSION:
        raise InputError(
            f"{path} has format version {tree.get('format_version')}, from steadfair "
            f"{tree.get('steadfair')}. This steadfair reads version {FORMAT_VERSION}: upgrade it."
        )
    try:
        needs(tree["rule"])
        return Model(tree["rule"], Labels(**tree["labels"]), tree["about"], tuple(trust))
    except (KeyError, TypeError, AttributeError) as error:
        raise InputError(f"{path} is damaged: part of the model is missing ({error}).") from error


def load_model(path: str | Path, trust: Sequence[str] = ()) -> Model:
    """Open a model file. `trust` names types to allow beyond the fixed list."""
    loaded = load_skops(Path(path).read_bytes(), trust, str(path))
    if not is_model_tree(loaded):
        raise InputError(f"{path} holds a {type(loaded).__name__}, not a steadfair model.")
    return model_from_tree(loaded, Path(path), trust)
