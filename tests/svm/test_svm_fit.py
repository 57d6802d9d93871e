from itertools import product

import numpy as np
import pytest
from svm.svm_reference import KINDS, dual_value, gram, optimum, table

from steadfair.svm.fit import fit_svm


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("gamma", [None, 1e-4, 0.3, 1e3])
def test_dual_objective_matches_cvxpy_at_the_grids_corners(kind, gamma):
    X, y = table(kind)
    K, boosted = gram(X, X, gamma), np.arange(len(y)) % 3 == 0
    for C, extra in product((1e-4, 1.0, 1e3), (1e-4, 1e3)):
        weights = 1 + extra * boosted
        fit = fit_svm(X, y, C=C, gamma=gamma, weights=weights)
        best, _ = optimum(K, y, C, weights)
        assert fit.converged
        assert dual_value(K, y, C * weights, fit.alpha) == pytest.approx(best, rel=1e-4)
