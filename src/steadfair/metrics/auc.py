"""The area under the ROC curve in each group, with weights and persons."""

from typing import Any

import numpy as np

from steadfair.data.sample import Sample
from steadfair.metrics.intervals import Rates, rates

_DOUBT = 10  # how many persons' worth of say a random ranking has in the variance


def _by_group(
    codes: np.ndarray,
    groups: int,
    scores: np.ndarray,
    favourable: np.ndarray,
    weights: np.ndarray | None,
    persons: np.ndarray | None,
) -> Rates:
    """The rows are sorted by group and then by score. A run is a group's rows at one score."""
    starts = np.r_[True, (codes[1:] != codes[:-1]) | (scores[1:] != scores[:-1])]
    run, group = starts.cumsum() - 1, codes[starts]
    places = 2 * run + favourable
    in_run = np.bincount(places, weights, 2 * len(group)).reshape(-1, 2).T
    totals = np.array([np.bincount(group, each, groups) for each in in_run])
    # The share of the group's rows of each label that score lower, with ties counting half.
    lower = in_run.cumsum(axis=1) - in_run / 2 - (totals.cumsum(axis=1) - totals)[:, group]
    inverse = rates(1, totals)[:, group]
    lower *= inverse
    area = rates(np.bincount(group, in_run[1] * lower[0], groups), totals[1]).clip(0, 1)

    # DeLong's variance, from each row's share in the error.
    error = (np.array([1 - lower[1], lower[0]]) - area[group]) * inverse
    owner, cluster = codes, None
    if persons is not None:
        keys, cluster = np.unique(persons * np.int64(groups) + codes, return_inverse=True)
        owner = keys % groups

    def squares(shares: np.ndarray) -> np.ndarray:
        shares = shares if weights is None else shares * weights
        shares = shares if cluster is None else np.bincount(cluster, shares)
        return np.bincount(owner, shares**2, groups)

    # With few persons of one label that variance is too low, and 0 for a perfect ranking. So it is
    # drawn towards a random ranking's, whose size is 3·n₊·n₋/(n₊ + n₋).
    few = 1 / rates([squares(~favourable), squares(favourable)], totals**2).sum(axis=0)
    measured = rates(area * (1 - area), squares(error.T.ravel()[places]))
    measured = np.where(measured > 0, measured, 3 * few)
    drawn = (few + _DOUBT) / (few / measured + _DOUBT / (3 * few))
    return Rates(area, np.nan_to_num(np.minimum(measured, drawn)))


def auc(sample: Sample[Any], scores: np.ndarray) -> list[Rates]:
    """For each attribute, the chance that a favourable row outscores another of its group."""
    labelled = np.flatnonzero(sample.y)
    order, found = labelled[np.argsort(scores[labelled])], []
    ranked, favourable = scores[order], sample.y[order] > 0
    for attribute in sample.attributes:
        codes, groups = attribute.codes.astype(np.int16)[order], len(attribute.names)
        rows = np.argsort(codes, kind="stable")[np.count_nonzero(codes < 0) :]
        if not len(rows):
            found.append(Rates.of(np.zeros(groups), 0))
            continue
        extra = (
            None if each is None else each[order[rows]] for each in (sample.weights, sample.persons)
        )
        found.append(
            _by_group(codes[rows].astype(np.intp), groups, ranked[rows], favourable[rows], *extra)
        )
    return found
