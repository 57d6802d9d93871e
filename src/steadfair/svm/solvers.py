"""Choose the method for a kernel, and solve chains of problems with it."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.spatial import KDTree
from threadpoolctl import ThreadpoolController

from steadfair.core.scorers import Kernel, Linear
from steadfair.svm.chain import TOLERANCE, Chain, Solved
from steadfair.svm.dual import Dual
from steadfair.svm.interior import solve_interior
from steadfair.svm.kernels import (
    MOST_POINTS,
    NARROW,
    Features,
    blank_columns,
    exact_workers,
    factor_fits,
    fill_kernel,
    kernel_features,
    nystrom_features,
)
from steadfair.svm.loops import BLOCK, aligned
from steadfair.svm.matrix import Matrix
from steadfair.svm.primal import follow_primal
from steadfair.svm.rows import Merged

# A linear kernel is held as a matrix from this many columns, up to this many rows a column.
_WIDE_COLUMNS, _WIDE_ROWS = 50, 30
_POOLS = ThreadpoolController()


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """Threads take whole chains instead. Those of BLAS would change the order of sums."""
    with _POOLS.limit(limits=1, user_api="blas"):
        yield


@dataclass(frozen=True)
class Solver(ABC):
    """For one kernel on one table. Linear when `gamma` is None."""

    rows: Merged
    gamma: float | None
    memory_mb: int

    @property
    def approximate(self) -> bool:
        return False

    def workers(self, threads: int) -> int:
        """How many chains may run at once."""
        return threads

    @abstractmethod
    def order(self, C: np.ndarray, extra: np.ndarray) -> np.ndarray:
        """An order for a chain, in which each problem starts from a neighbour."""

    @abstractmethod
    def follow(self, chain: Chain) -> Solved: ...

    @abstractmethod
    def scorer(self, out: Solved) -> Linear | Kernel:
        """The model in the last slot."""

    def _centred(self, w: np.ndarray, b: float) -> Linear:
        return Linear(w, b - float(w @ self.rows.X.mean(axis=0)))

    def _mend(self, columns: np.ndarray, chain: Chain, out: Solved) -> None:
        """Hand each problem that an active-set method gave up on to the interior-point method."""
        X = columns[:-1].T
        for p in np.flatnonzero(~out.converged).tolist():
            found = solve_interior(X, self.rows.y, chain.bound(p))
            accepted = np.zeros(len(self.rows.index), dtype=bool)
            accepted[chain.places] = (X @ found.w + found.b > 0)[chain.watched]
            out.accepted[p] = np.packbits(accepted)
            out.violation[p] = max(found.violation, 0 if found.converged else 2 * TOLERANCE)
            if (slot := chain.slots[p]) >= 0:
                out.alpha[slot], out.b[slot] = found.alpha, found.b
                out.w[slot] = found.w[: out.w.shape[1]]


def _linear_columns(X: np.ndarray) -> np.ndarray:
    columns = blank_columns(X.shape[1], len(X))
    np.subtract(X.T, X.mean(axis=0)[:, None], out=columns[:-1])
    return columns


def _by_C(C: np.ndarray, extra: np.ndarray) -> np.ndarray:
    return np.lexsort((extra, C))


@dataclass(frozen=True)
class Explicit(Solver):
    """On the inputs themselves, or on Nyström features."""

    columns: np.ndarray  # a row for each feature, and a last one of ones
    features: Features | None = None

    @property
    def approximate(self) -> bool:
        return self.features is not None

    @property
    def _narrow(self) -> bool:
        return len(self.columns) <= NARROW + 1

    def order(self, C: np.ndarray, extra: np.ndarray) -> np.ndarray:
        lane = np.unique(extra, return_inverse=True)[1]
        return np.lexsort((np.where(lane % 2, -C, C), lane)) if self._narrow else _by_C(C, extra)

    def follow(self, chain: Chain) -> Solved:
        y, bits, width = self.rows.y, len(self.rows.index), len(self.columns) - 1
        if self._narrow:
            out = follow_primal(self.columns, y, chain, bits)
        elif len(y) <= MOST_POINTS:
            out = Dual(Matrix.of_factor(self.columns.T, y)).follow(chain, bits)
            out = out._replace(w=(out.alpha * y) @ self.columns[:-1].T)
        else:
            out = Solved.blank(chain, bits, width)
            out.violation[:] = np.inf
        self._mend(self.columns, chain, out)
        return out

    def scorer(self, out: Solved) -> Linear | Kernel:
        w, b = out.w[-1], float(out.b[-1])
        return self.features.scorer(w, b) if self.features else self._centred(w, b)


@dataclass(frozen=True)
class Gram(Solver):
    """On the exact kernel matrix."""

    dual: Dual

    def workers(self, threads: int) -> int:
        return min(threads, exact_workers(len(self.dual.matrix.K), self.memory_mb))

    def order(self, C: np.ndarray, extra: np.ndarray) -> np.ndarray:
        return _by_C(C, extra)

    @cached_property
    def _columns(self) -> np.ndarray:
        if self.gamma is None:
            return _linear_columns(self.rows.X)
        return kernel_features(self.rows.X, self.rows.inputs, self.gamma).columns

    def follow(self, chain: Chain) -> Solved:
        out = self.dual.follow(chain, len(self.rows.index))
        if not out.converged.all() and factor_fits(len(self.rows.y), self.memory_mb):
            self._mend(self._columns, chain, out)
        return out

    def scorer(self, out: Solved) -> Linear | Kernel:
        inputs, b = self.rows.inputs, float(out.b[-1])
        beta = np.bincount(self.rows.point, out.alpha[-1] * self.rows.y)
        if self.gamma is None:
            return self._centred(beta @ (inputs - self.rows.X.mean(axis=0)), b)
        return Kernel(inputs[beta != 0], beta[beta != 0], self.gamma, b)


def _matrix(rows: Merged, gamma: float | None) -> Matrix:
    # In a tree's order near points are adjacent, so a row's values above 0 fill few blocks.
    order = KDTree(rows.inputs, leafsize=4, balanced_tree=False).indices
    X, n = rows.inputs[order] - rows.X.mean(axis=0), len(order)
    K = aligned(n, n + -n % BLOCK)
    if gamma is None:
        np.matmul(X, X.T, out=K[:, :n])
    else:
        fill_kernel(K[:, :n], X, gamma)
    return Matrix.of_kernel(K, np.argsort(order)[rows.point], rows.y)


def make_solver(rows: Merged, gamma: float | None, memory_mb: int, seed: int) -> Solver:
    points, width = rows.point[-1] + 1, rows.X.shape[1]
    wide = width >= _WIDE_COLUMNS and points <= _WIDE_ROWS * width
    if exact_workers(points, memory_mb) and (gamma is not None or wide):
        return Gram(rows, gamma, memory_mb, Dual(_matrix(rows, gamma)))
    if gamma is None:
        return Explicit(rows, gamma, memory_mb, _linear_columns(rows.X))
    features = nystrom_features(rows.X, gamma, memory_mb, seed)
    return Explicit(rows, gamma, memory_mb, features.columns, features)
