"""The risk that a limit is not passed on test rows, foreseen from validation rates.

A pass needs the whole test interval inside the limit. The test's estimate differs from the
validated one by the noise of both. Each function adds up the ways to miss, as may its caller, so
the risk errs on the high side. `growth` is the number of test rows for each validation row.
"""

from statistics import NormalDist

import numpy as np

from steadfair.metrics.intervals import ALPHA, Rates

RISK = 0.1  # what a candidate may run


def _variances(rates: Rates) -> np.ndarray:
    """Agresti and Coull's, so that a group with no events is not taken to be certain."""
    p = (rates.value * rates.size + 2) / (rates.size + 4)
    return p * (1 - p) / rates.size


def _miss(room: np.ndarray, variance: np.ndarray, level: float, growth: float) -> np.ndarray:
    from scipy.special import ndtr

    reach = NormalDist().inv_cdf(1 - level / 2) * np.sqrt(variance / growth)
    return np.asarray(ndtr((reach - room) / np.sqrt(variance * (1 + 1 / growth))))


def _over_pairs(rates: Rates, times: float, allowance: float, growth: float) -> np.ndarray:
    """The risk that the upper bound on some times·pᵢ − pⱼ exceeds the allowance."""
    rates = rates.known()
    p, variance = np.atleast_2d(rates.value, _variances(rates))
    risk = np.zeros(len(p))
    # From the highest rate down, so that hopeless candidates leave after a few groups.
    for group in np.argsort(-p.mean(axis=0)):
        live = risk < 1
        room = allowance + p[live] - times * p[live, group, None]
        noise = variance[live] + times**2 * variance[live, group, None]
        misses = _miss(room, noise, rates.pair_level(), growth)
        risk[live] += np.delete(misses, group, axis=1).sum(axis=1)
    return risk.clip(max=1).reshape(rates.value.shape[:-1])


def gap_risk(rates: Rates, limit: float, growth: float) -> np.ndarray:
    """For each candidate, on the highest rate minus the lowest."""
    return _over_pairs(rates, 1.0, limit, growth)


def ratio_risk(rates: Rates, limit: float, growth: float) -> np.ndarray:
    """For each candidate, on the lowest rate over the highest."""
    return _over_pairs(rates, limit, 0.0, growth)


def rate_risk(rates: Rates, limit: float, growth: float) -> np.ndarray:
    """For each candidate, on each group's own rate."""
    rates = rates.known()
    return _miss(limit - rates.value, _variances(rates), ALPHA, growth).sum(axis=-1).clip(max=1)


def guard_growth(growth: float) -> float:
    """Guards that pass on validation counts grown by this factor are likely to on the test rows.

    A harm of z standard errors here is foreseen there at z·√growth ± √(1 + growth).
    """
    fails, spare = (NormalDist().inv_cdf(1 - each) for each in (ALPHA / 2, RISK))
    allowed = (fails - spare * (1 + growth) ** 0.5) / growth**0.5
    # Beyond 3 times, counts that are mere noise would be taken for harm.
    return float(np.clip((fails / max(allowed, 1e-9)) ** 2, 1, 3))
