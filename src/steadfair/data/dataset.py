"""A prepared data set in NumPy alone: raw columns, labels and groups."""

from dataclasses import asdict, dataclass
from typing import Any, Self

import numpy as np

from steadfair.core.errors import InputError, suggestion
from steadfair.core.store import Tree


@dataclass(frozen=True)
class Categories:
    """A text column. `keys` are for matching, `names` as typed; code −1 is an empty cell."""

    codes: np.ndarray
    keys: list[str]
    names: list[str]

    def __getitem__(self, rows: np.ndarray) -> "Categories":
        return Categories(self.codes[rows], self.keys, self.names)

    def lookup(self, values: dict[str, Any], other: Any) -> np.ndarray:
        """Each row's entry in `values` by its key; an empty cell has the key ''."""
        return np.array([values.get(key, other) for key in [*self.keys, ""]])[self.codes]


Column = np.ndarray | Categories


@dataclass(frozen=True)
class Table:
    columns: dict[str, Column]
    lines: np.ndarray  # each row's number in the user's file

    def __len__(self) -> int:
        return len(self.lines)

    def __getitem__(self, name: str) -> Any:
        if name not in self.columns:
            raise InputError(f"There is no column {name!r}. {suggestion(name, self.columns)}")
        return self.columns[name]

    def take(self, rows: np.ndarray) -> "Table":
        return Table({name: each[rows] for name, each in self.columns.items()}, self.lines[rows])


@dataclass(frozen=True)
class Labels:
    """The user's own words for the two outcomes, and the keys of all labels on each side."""

    favourable: str
    unfavourable: str
    favourable_keys: list[str]
    unfavourable_keys: list[str]

    def accepted(self, table: Table, column: str) -> np.ndarray:
        """Read a column of predictions, refusing anything that is not a label."""
        sides = dict.fromkeys(self.favourable_keys, 1) | dict.fromkeys(self.unfavourable_keys, -1)
        values = table[column]
        side = values.lookup(sides, 0)
        if not side.all():
            row = int(np.argmin(side != 0))
            found = repr(values.names[values.codes[row]]) if values.codes[row] >= 0 else "nothing"
            raise InputError(
                f"Column {column!r} holds {found} in row {table.lines[row]}. Predictions must be "
                f"labels: {self.favourable!r} or {self.unfavourable!r}."
            )
        return side > 0


@dataclass(frozen=True)
class Dataset:
    table: Table
    inputs: list[str]
    encoding: str
    y: np.ndarray  # +1 is the favourable outcome, −1 the other
    groups: np.ndarray  # a code for each row, into group_names
    group_names: list[str]
    labels: Labels
    about: dict[str, Any]  # counts and credit, for the report

    def __len__(self) -> int:
        return len(self.y)

    def to_tree(self) -> Tree:
        columns = [
            [name, vars(each) if isinstance(each, Categories) else each]
            for name, each in self.table.columns.items()
        ]
        table = {"columns": columns, "lines": self.table.lines}
        return vars(self) | {"table": table, "labels": asdict(self.labels)}

    @classmethod
    def from_tree(cls, tree: Tree) -> Self:
        columns = {
            name: Categories(**each) if isinstance(each, dict) else each
            for name, each in tree["table"]["columns"]
        }
        table = Table(columns, tree["table"]["lines"])
        parts: Tree = tree | {"table": table, "labels": Labels(**tree["labels"])}
        return cls(**parts)
