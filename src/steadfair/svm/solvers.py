"""Choose the method for a kernel, and solve chains of problems with it."""

from dataclasses import dataclass

import numpy as np

from steadfair.core.scorers import Kernel, Linear
from steadfair.svm.chain import TOLERANCE, Chain, Solved
from steadfair.svm.interior import solve_interior
from steadfair.svm.kernels import Features, exact_fits, kernel_features, nystrom_features
from steadfair.svm.primal import follow_primal
from steadfair.svm.rows import Rows


@dataclass(frozen=True)
class Explicit:
    """The SVM on explicit features: the inputs themselves, or a kernel's."""

    rows: Rows
    columns: np.ndarray  # a row for each feature, and a last one of ones
    features: Features | None
    approximate: bool

    def follow(self, chain: Chain) -> Solved:
        out = follow_primal(self.columns, self.rows.y, chain, len(self.rows.index))
        for p in np.flatnonzero(~(out.violation <= TOLERANCE)).tolist():
            self._solve_alone(chain, p, out)
        return out

    def _solve_alone(self, chain: Chain, p: int, out: Solved) -> None:
        X = self.columns[:-1].T
        found = solve_interior(X, self.rows.y, chain.bound(p))
        accepted = np.zeros(len(self.rows.index), dtype=bool)
        accepted[chain.places] = (X @ found.w + found.b > 0)[chain.watched]
        out.accepted[p] = np.packbits(accepted)
        out.violation[p] = found.violation if found.converged else np.inf
        if (slot := chain.slots[p]) >= 0:
            out.alpha[slot], out.w[slot], out.b[slot] = found.alpha, found.w, found.b

    def scorer(self, out: Solved) -> Linear | Kernel:
        w, b = out.w[-1], float(out.b[-1])
        if self.features:
            return self.features.scorer(w, b)
        return Linear(w, b - float(w @ self.rows.X.mean(axis=0)))


def make_solver(rows: Rows, gamma: float | None, memory_mb: int, seed: int) -> Explicit:
    approximate = gamma is not None and not exact_fits(len(rows.y), memory_mb)
    features = None
    if gamma is None:
        values = rows.X - rows.X.mean(axis=0)
    else:
        features = (
            nystrom_features(rows.X, gamma, memory_mb, seed)
            if approximate
            else kernel_features(rows.X, rows.X, gamma)
        )
        values = features.values
    columns = np.ones((values.shape[1] + 1, len(values)))
    columns[:-1] = values.T
    return Explicit(rows, columns, features, approximate)
