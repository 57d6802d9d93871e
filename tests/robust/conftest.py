import numpy as np
import pytest

from steadfair.robust.problem import Problem


@pytest.fixture(scope="session")
def make_problem():
    def make(rows=500, groups=2, seed=0, **more):
        """Three movable columns and a fixed one that hints at the group, which shifts the label."""
        rng = np.random.default_rng(seed)
        codes = rng.integers(groups, size=rows)
        level = codes / (groups - 1) - 0.5
        X = rng.normal(size=(rows, 4))
        X[:, 0] += 1.2 * level
        X[:, 3] = level + 0.3 * rng.normal(size=rows) > 0
        merit = X[:, 0] + X[:, 1] + 0.3 * X[:, 2] ** 2 - 0.3 + level + 0.4 * rng.normal(size=rows)
        movable = np.array([True, True, True, False])
        return Problem(X, np.where(merit > 0, 1.0, -1.0), codes, groups, movable, **more)

    return make
