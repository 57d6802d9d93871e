"""A kernel matrix, in the forms that the dual solver reads."""

from typing import NamedTuple, Self

import numpy as np

from steadfair.svm.loops import BLOCK, add_block, inner

# Shares of the kernel's blocks that hold a value above 0.
_SKIPPING = 0.7  # up to this, it pays to skip the others
_SWEEPING = 0.12  # up to this, sweeps are faster than pairs
_NEAR = 0.3  # the kernel's value above which two points may step together in a sweep
_NO_BLOCKS = np.zeros(0, np.int64), np.zeros(0, np.uint16)
_NO_DISTANCES = np.zeros((0, 0), np.float32)


class Matrix(NamedTuple):
    """A kernel on distinct inputs."""

    K: np.ndarray
    factored: bool  # K holds a row of features for each point, and the kernel is K·Kᵀ
    diagonal: np.ndarray
    distances: np.ndarray  # ‖φᵢ − φⱼ‖²/2 in single precision; empty where pairs are not used
    starts: np.ndarray  # of each row's part of `blocks`; empty for a dense kernel
    blocks: np.ndarray  # the first column of each block that holds a value above 0
    near_starts: np.ndarray  # of each row's part of `near`; empty where sweeps are not used
    near: np.ndarray  # the columns whose values are large
    spread: float  # the variance of the points in feature space
    point: np.ndarray  # of each merged row
    y: np.ndarray  # of each merged row

    @classmethod
    def of_kernel(cls, K: np.ndarray, point: np.ndarray, y: np.ndarray) -> Self:
        """Zeros fill up each row of K to whole blocks."""
        n, diagonal, sample = len(K), K.diagonal().copy(), K[:: 1 + len(K) // 256]
        spread = float(diagonal.mean() - sample[:, :n].mean())
        share, blocks, distances = _filled(sample).mean(), _NO_BLOCKS, _NO_DISTANCES
        near = _NO_BLOCKS
        if share <= _SKIPPING:
            rows = [BLOCK * np.flatnonzero(_filled(row)).astype(np.uint16) for row in K]
            blocks = np.cumsum([0, *map(len, rows)]), np.concatenate(rows)
        if share > _SWEEPING or (diagonal != 1).any():  # sweeps take the diagonal to be 1
            distances, half = np.empty((n, n), np.float32), diagonal / 2
            for i in range(n):
                np.maximum(half[i] + half - K[i, :n], 1e-12, out=distances[i])
        else:
            first, second = np.divmod(np.flatnonzero(K > _NEAR), K.shape[1])
            near = np.searchsorted(first, np.arange(n + 1)), second.astype(np.uint16)
        return cls(K, False, diagonal, distances, *blocks, *near, spread, point, y)

    @classmethod
    def of_factor(cls, Z: np.ndarray, y: np.ndarray) -> Self:
        diagonal, centre = np.einsum("ij,ij->i", Z, Z), Z.mean(axis=0)
        spread = float(diagonal.mean() - centre @ centre)
        return cls(Z, True, diagonal, _NO_DISTANCES, *_NO_BLOCKS * 2, spread, np.arange(len(y)), y)


def _filled(rows: np.ndarray) -> np.ndarray:
    """A block's eight flags are read as one number."""
    return (rows != 0).view(np.uint64) > 0


@inner
def add_column(M: Matrix, g: np.ndarray, i: int, step: float) -> None:
    """`g` comes from `aligned`, since the last block can pass its end."""
    row = M.K[i]
    if len(M.starts):
        for start in M.blocks[M.starts[i] : M.starts[i + 1]]:
            add_block(g, row, start, step)
    else:
        for j in range(len(g)):
            g[j] += step * row[j]
