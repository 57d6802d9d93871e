import numpy as np
import pytest

from steadfair.metrics.chance import gap_risk, rate_risk, ratio_risk
from steadfair.metrics.intervals import Rates

LIMITS = {
    "gap": (gap_risk, 0.085, lambda rates, limit: rates.gap_interval().high <= limit),
    "ratio": (ratio_risk, 0.72, lambda rates, limit: rates.ratio_interval().low >= limit),
    "rate": (rate_risk, 0.34, lambda rates, limit: rates.bounds()[1].max() <= limit),
}


@pytest.mark.parametrize("name", LIMITS)
def test_the_risk_is_how_often_simulated_tests_miss(name):
    risk, limit, passes = LIMITS[name]
    rng, rows, seen = np.random.default_rng(0), np.array([6000, 3000]), np.array([0.3, 0.28])
    truths = rng.beta(seen * rows, (1 - seen) * rows, (1500, 2))
    tests = rng.binomial(rows // 3, truths)
    missed = 1 - np.mean([passes(Rates.of(hits, rows // 3), limit) for hits in tests])
    assert 0.005 < missed < 0.3
    assert risk(Rates(seen, rows * 1.0), limit, 1 / 3) == pytest.approx(missed, abs=0.025)
