"""Which labels are wrong, and what they most likely were, from a few rows that are trusted."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy import sparse
from scipy.special import expit

from steadfair.data.sample import Sample
from steadfair.data.splits import stratified_folds
from steadfair.data.validation import out_of_fold
from steadfair.poison.scaling import Scaling
from steadfair.poison.tampering import (
    GUESSES,
    TRUSTED_WEIGHT,
    Evidence,
    Tampering,
    best,
    fit_tampering,
    improved,
    logistic,
    misfit,
    trusted_loss,
)
from steadfair.trees.boost import Boosting, fit_trees

# Standard errors. More than the veto's, as a model that is right but too sure often fails at 2.
DOUBT = 3.0
_FOLDS = 5
_FITTED_ROWS = 20_000  # the logistic model has few weights, so more rows add only time
_ROUNDS = 2
_TREES = Boosting(trees=50, learning_rate=0.2)


@dataclass(frozen=True)
class Mending:
    """For each untrusted row."""

    suspicion: np.ndarray  # the chance that its label is wrong
    soft: np.ndarray  # the chance that its true label is +1
    reliance: float  # how far the trusted rows bear these out, from 0 to 1

    @property
    def y(self) -> np.ndarray:
        """The likelier labels."""
        return np.where(self.soft > 0.5, 1.0, -1.0)


def design(X: np.ndarray, categorical: np.ndarray | None = None) -> Any:
    """X for a logistic model: scaled numbers, and a column for each code and for missing cells."""
    coded = np.zeros(X.shape[1], bool) if categorical is None else categorical
    numbers = np.ma.masked_invalid(X[:, ~coded])
    filled = np.where(numbers.mask, np.ma.median(numbers, axis=0).filled(0), numbers.data)
    filled = np.c_[filled, numbers.mask[:, numbers.mask.any(axis=0)]]
    scaled = Scaling.of(filled).apply(filled)
    if not coded.any():
        return scaled
    codes = np.nan_to_num(X[:, coded] + 1).astype(np.int64)
    columns = codes + np.cumsum(np.r_[0, codes.max(axis=0)[:-1] + 1])
    rows = np.arange(len(X)).repeat(codes.shape[1])
    ones = sparse.csr_array((np.ones(codes.size), (rows, columns.ravel())))
    return sparse.hstack([sparse.csr_array(scaled), ones], format="csr")


def _cells(*samples: Sample[Any]) -> np.ndarray:
    """A code for each combination of groups that occurs."""
    cell = np.zeros(sum(map(len, samples)), np.int64)
    for attribute in zip(*(each.attributes for each in samples), strict=True):
        codes = np.concatenate([each.codes for each in attribute]) + 1
        cell = np.unique(cell * (codes.max() + 1) + codes, return_inverse=True)[1]
    return cell


@dataclass(frozen=True)
class _Reading:
    """A fitted model, with the untrusted and the trusted rows as it sees them."""

    model: Tampering
    told: Evidence
    trusted: Evidence

    @property
    def suspicion(self) -> np.ndarray:
        return self.model.suspicion(self.told)

    @property
    def scores(self) -> np.ndarray:
        return np.r_[self.model.score(self.told.X), self.model.score(self.trusted.X)]


def _soft(y: np.ndarray, suspicion: np.ndarray) -> np.ndarray:
    return np.where(y > 0, 1 - suspicion, suspicion)


def _best(readings: list[_Reading]) -> _Reading:
    misfits = [misfit(each.model, each.told, each.trusted)[0] for each in readings]
    losses = [trusted_loss(each.model, each.trusted) for each in readings]
    return readings[best(np.array(misfits), np.array(losses))]


def _bent(
    line: _Reading, X: np.ndarray, categorical: np.ndarray | None, fold: np.ndarray
) -> _Reading:
    """Refit the tampering on the line's score and that of trees, which learn the mended labels.

    The trees' scores are out of fold, or each row would vouch for its own label. They stand beside
    the line's score, not in its place: alone, they learn the flips that remain, round by round.
    """
    told, trusted, straight = line.told, line.trusted, line.scores
    weights, count = np.r_[told.weights, TRUSTED_WEIGHT * trusted.weights], len(told.y)

    def refitted(suspicion: np.ndarray, a: np.ndarray, b: np.ndarray) -> _Reading:
        soft = np.r_[_soft(told.y, suspicion), trusted.y > 0]

        def scores(rows: np.ndarray, held: np.ndarray) -> np.ndarray:
            trees = fit_trees(
                X[rows], soft[rows], weights[rows], categorical=categorical, size=_TREES
            )
            return trees.score(X[held])

        both = np.c_[straight, out_of_fold(fold, scores)]
        rows = replace(told, X=both[:count]), replace(trusted, X=both[count:])
        starts = (Tampering(w, a, b) for w in np.eye(3)[:2])
        return _best([_Reading(improved(start, *rows), *rows) for start in starts])

    # Where no line fits the true labels, believing them is the better start.
    mild = (np.full_like(line.model.a, each) for each in GUESSES[0])
    found = [refitted(line.suspicion, line.model.a, line.model.b), refitted(0 * told.y, *mild)]
    for _ in range(_ROUNDS):
        last = _best(found)
        found.append(refitted(last.suspicion, last.model.a, last.model.b))
    return _best(found)


def reliance(mended: np.ndarray, alone: np.ndarray, weights: np.ndarray) -> float:
    """The weight α of the mended labels, against a model of the trusted rows alone.

    The arguments are the chances that each gives to the trusted rows' labels. α maximises the
    likelihood of their mixture, but stays at 1 unless a likelihood-ratio test rejects that.
    """
    shares = np.linspace(0, 1, 21)
    fits = np.log(np.outer(shares, mended) + np.outer(1 - shares, alone) + 1e-6) @ weights
    return float(shares[fits.argmax()]) if 2 * (fits.max() - fits[-1]) > DOUBT**2 else 1.0


def mend(
    untrusted: Sample[np.ndarray],
    trusted: Sample[np.ndarray],
    *,
    categorical: np.ndarray | None = None,
    linear: bool = False,
    seed: int = 0,
) -> Mending:
    """Both samples are labelled, with inputs as `fit_trees` takes them.

    With `linear`, the true labels are taken to follow a logistic model, and no trees are grown.
    An attack of another form can mislead the model of the tampering, so the trusted rows have the
    last word: where they reject it, a model of them alone is mixed in.
    """
    X, y, count = np.r_[untrusted.X, trusted.X], np.r_[untrusted.y, trusted.y], len(untrusted)
    weights = np.concatenate([relative_weights(each) for each in (untrusted, trusted)])
    every = Evidence(design(X, categorical), y, weights, _cells(untrusted, trusted))
    told, sure = map(every.take, np.split(np.arange(len(y)), [count]))
    rng = np.random.default_rng([seed, 3])
    some = (each.take(np.sort(rng.permutation(len(each.y))[:_FITTED_ROWS])) for each in (told, sure))
    reading = _Reading(fit_tampering(*some, cells=every.cell.max() + 1), told, sure)
    if not linear:
        reading = _bent(reading, X, categorical, rng.permutation(len(y)) % 3)

    def alone(rows: Evidence, others: Evidence) -> np.ndarray:
        """The chance of the others' labels, by a model of `rows`."""
        w = logistic(rows)
        return expit(others.y * (others.X @ w[:-1] + w[-1]))

    fold = stratified_folds(sure.y, _FOLDS, seed)
    held_out = out_of_fold(fold, lambda rows, held: alone(sure.take(rows), sure.take(held)))
    share = reliance(expit(sure.y * reading.scores[count:]), held_out, sure.weights)
    suspicion = reading.suspicion
    if share < 1:
        suspicion = share * suspicion + (1 - share) * (1 - alone(sure, told))
    return Mending(suspicion, _soft(told.y, suspicion), share)


def relative_weights(sample: Sample[Any]) -> np.ndarray:
    """With a mean of 1, so that their unit does not set the strength of a prior."""
    return np.ones(len(sample)) if sample.weights is None else sample.weights / sample.weights.mean()
