"""What every method is given."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from steadfair.data.sample import Sample
from steadfair.poison.scaling import Scaling


@dataclass(frozen=True)
class Case:
    """Training rows whose labels may be wrong, and clean rows whose labels are right."""

    train: Sample[Any]
    clean: Sample[Any]
    seed: int = 0
    categorical: np.ndarray | None = None  # for trees: which inputs are codes
    soft: np.ndarray | None = None  # each training row's chance of a true +1, once it is mended

    @cached_property
    def scaling(self) -> Scaling:
        return Scaling.of(self.train.X)

    def relabelled(self, soft: np.ndarray) -> "Case":
        return replace(self, train=replace(self.train, y=np.where(soft > 0.5, 1, -1)), soft=soft)

    def flipped(self, rows: np.ndarray) -> "Case":
        y = self.train.y.copy()
        y[rows] *= -1
        return replace(self, train=replace(self.train, y=y))

    @property
    def shares_persons(self) -> bool:
        return len(self._strangers(self.clean)) < len(self.train)

    def _strangers(self, others: Sample[Any]) -> np.ndarray:
        if self.train.persons is None or others.persons is None:
            return np.arange(len(self.train))
        return np.flatnonzero(~np.isin(self.train.persons, others.persons))

    def without(self, held: np.ndarray) -> "Case":
        """Less these clean rows, and the training rows of the same persons."""
        others = self._strangers(self.clean.take(held))
        train = self.train if len(others) == len(self.train) else self.train.take(others)
        kept = np.delete(np.arange(len(self.clean)), held)
        return replace(self, train=train, clean=self.clean.take(kept))
