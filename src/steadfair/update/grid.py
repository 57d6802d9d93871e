"""The settings that tuning tries."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np


@dataclass(frozen=True)
class Candidates:
    """Arrays with a row for each candidate."""

    point: np.ndarray  # its place along each axis of the grid
    boost: np.ndarray  # which set of rows weighs 1 + extra; −1 for none
    extra: np.ndarray  # λ₂

    def __len__(self) -> int:
        return len(self.boost)

    def __getitem__(self, rows: Any) -> "Candidates":
        return Candidates(self.point[rows], self.boost[rows], self.extra[rows])

    @classmethod
    def plain(cls, points: np.ndarray) -> Self:
        return cls(points, np.full(len(points), -1), np.zeros(len(points)))

    @classmethod
    def product(cls, points: np.ndarray, boosts: Sequence[int], extras: Sequence[float]) -> Self:
        point, boost, extra = lattice([len(points), len(boosts), len(extras)]).T
        return cls(points[point], np.array(boosts, int)[boost], np.array(extras, float)[extra])

    @classmethod
    def joined(cls, parts: Sequence["Candidates"]) -> Self:
        return cls(*map(np.concatenate, zip(*(vars(part).values() for part in parts), strict=True)))


def lattice(shape: Sequence[int]) -> np.ndarray:
    """Every index of an array of this shape, a row each. No axes give one empty point."""
    return np.indices(shape).reshape(len(shape), int(np.prod(shape))).T


@dataclass(frozen=True)
class TuningGrid:
    axes: dict[str, list[Any]]  # tuned
    fixed: dict[str, Any]

    @property
    def names(self) -> list[str]:
        return sorted(self.axes)

    @property
    def shape(self) -> list[int]:
        return [len(self.axes[name]) for name in self.names]

    def params(self, point: np.ndarray) -> dict[str, Any]:
        places = zip(self.names, point, strict=True)
        return self.fixed | {name: self.axes[name][place] for name, place in places}

    def values(self, name: str, points: np.ndarray, default: float) -> np.ndarray:
        """One numeric parameter at many points."""
        if name not in self.axes:
            return np.full(len(points), self.fixed.get(name, default), dtype=float)
        return np.array(self.axes[name], dtype=float)[points[:, self.names.index(name)]]
