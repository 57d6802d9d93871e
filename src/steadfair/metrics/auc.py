"""The area under the ROC curve in each group, with weights and persons."""

from typing import Any

import numpy as np

from steadfair.data.sample import Sample
from steadfair.metrics.intervals import Rates, rates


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
    shares = error.T.ravel()[places] * (1 if weights is None else weights)
    each_row = np.ones(len(codes)) if weights is None else weights

    def sizes(cluster: np.ndarray | None, owner: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The size by that variance, and a random ranking's, which is 3·n₊·n₋/(n₊ + n₋)."""
        variance, *labels = (
            np.bincount(owner, (x if cluster is None else np.bincount(cluster, x)) ** 2, groups)
            for x in (shares, each_row * ~favourable, each_row * favourable)
        )
        random = 3 / rates(labels, totals**2).sum(axis=0)
        measured = rates(area * (1 - area), variance)
        return np.where(measured > 0, measured, random), random

    # With few rows of one label the variance is too low, so the random ranking's size caps it.
    size = np.minimum(*sizes(None, codes))
    if persons is not None:
        keys, cluster = np.unique(persons * np.int64(groups) + codes, return_inverse=True)
        measured, random = sizes(cluster, keys % groups)
        # As for rates, one more person is taken to have rows that are all alike.
        seen = random / 3
        size = np.minimum.reduce([size, measured, (seen + 1) / (seen / measured + 1 / random)])
    return Rates(area, np.nan_to_num(size))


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
