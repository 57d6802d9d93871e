"""A study's table as the arrays that the fits and the attack work on."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from steadfair.core.errors import InputError, suggestion
from steadfair.core.store import Tree
from steadfair.data.dataset import Dataset
from steadfair.data.encoder import Encoder
from steadfair.data.splits import Split
from steadfair.robust.problem import Problem


def movable_mask(encoder: Encoder, names: list[str] | None) -> np.ndarray:
    """The encoded columns that the config's `movable` means. None is for a radius of 0."""
    sources = encoder.sources
    if names is None or names == ["all"]:
        return np.full(len(sources), names is not None)
    if names == ["numeric"]:
        if not encoder.numeric.any():
            raise InputError(
                "`movable` is `numeric`, but no input is a number, so nothing could be attacked. "
                "Name the columns that can move, or use `all`."
            )
        return encoder.numeric
    for name in names:
        if name not in sources:
            raise InputError(
                f"`movable` names {name!r}, which is not an input. "
                + suggestion(name, dict.fromkeys(sources))
            )
    return np.isin(sources, names)


@dataclass(frozen=True)
class Rows:
    """A split data set, with the encoder that its training rows give."""

    data: Dataset
    split: Split
    encoder: Encoder
    movable: np.ndarray

    @classmethod
    def from_trees(cls, data_tree: Tree, split_tree: Tree, movable: list[str] | None) -> Self:
        data, split = Dataset.from_tree(data_tree), Split(**split_tree)
        encoder = Encoder.fit(data.table.take(split.train), data.inputs, data.encoding)
        return cls(data, split, encoder, movable_mask(encoder, movable))

    def problem(
        self, rows: np.ndarray, rho: float = 0.0, notion: str = "dp", max_gap: float | None = None
    ) -> Problem:
        data, X = self.data, self.encoder.transform(self.data.table.take(rows))
        y, groups = data.y[rows].astype(float), data.groups[rows]
        return Problem(X, y, groups, len(data.group_names), self.movable, rho, max_gap, notion)
