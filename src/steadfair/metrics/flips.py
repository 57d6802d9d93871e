"""Counts of what an update changed in each group, and statistics on them."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

UNKNOWN = 2  # the truth of a row with no label; 1 is favourable and 0 is not
_SHUFFLES = 20_000


@dataclass(frozen=True)
class Outcomes:
    """counts[group, truth, old, new]. Each property has one entry a group."""

    counts: np.ndarray

    def _where(
        self, old_right: bool | None, new_right: bool | None, notion: str = "dp"
    ) -> np.ndarray:
        """Rows that count under the notion, by whether each model is right (None: either)."""
        truth, old, new = np.indices((3, 2, 2))
        chosen = truth == 1 if notion == "eo" else truth != UNKNOWN
        for predicted, right in ((old, old_right), (new, new_right)):
            if right is not None:
                chosen &= (predicted == truth) == right
        return self.counts[:, chosen].sum(axis=1)

    def old_correct(self, notion: str = "dp") -> np.ndarray:
        return self._where(True, None, notion)

    def new_correct(self, notion: str = "dp") -> np.ndarray:
        return self._where(None, True, notion)

    def negative_flips(self, notion: str = "dp") -> np.ndarray:
        return self._where(True, False, notion)

    def positive_flips(self, notion: str = "dp") -> np.ndarray:
        return self._where(False, True, notion)

    def rows(self) -> np.ndarray:
        return self.counts.sum(axis=(1, 2, 3))

    def labelled(self) -> np.ndarray:
        return self._where(None, None)

    def changes(self, old: int, new: int) -> np.ndarray:
        """Rows, labelled or not, whose prediction went from `old` to `new`."""
        return self.counts[:, :, old, new].sum(axis=1)


def count_outcomes(
    truth: np.ndarray, old: np.ndarray, new: np.ndarray, codes: np.ndarray, groups: int
) -> tuple[Outcomes, Outcomes]:
    """The outcomes of each group, and those of the rows with no group (code −1), in one pass."""
    cell = (codes.astype(np.int32) + 1) * 12 + (truth * 4 + old * 2 + new)
    counts = np.bincount(cell, minlength=(groups + 1) * 12).reshape(-1, 3, 2, 2)
    return Outcomes(counts[1:]), Outcomes(counts[:1])


def _chance_of_two(flips: int, first: int, second: int) -> float:
    """E|k/first − (flips − k)/second| for the hypergeometric number k of flips in the first."""
    k = np.arange(max(0, flips - second), min(flips, first) + 1, dtype=float)
    # P(k + 1)/P(k), which needs no factorials.
    steps = ((first - k) * (flips - k) / ((k + 1) * (second - flips + k + 1)))[:-1]
    log_weight = np.concatenate([[0.0], np.cumsum(np.log(steps))])
    weight = np.exp(np.maximum(log_weight - log_weight.max(), -100.0))
    return float(np.average(np.abs(k / first - (flips - k) / second), weights=weight))


def chance_gap(flips: ArrayLike, old_correct: ArrayLike) -> float:
    """The mean gap when groups are shuffled among the old-correct rows; NaN if a rate is undefined.

    Exact for two groups. For more, a shuffle is one multivariate hypergeometric draw, so its cost
    does not grow with the rows; the seed is fixed, and the error is about 0.3% of the result.
    """
    sizes, total = np.sort(np.asarray(old_correct, dtype=np.int64)), int(np.sum(flips))
    if not len(sizes) or sizes[0] == 0:
        return np.nan
    if len(sizes) == 2:
        return _chance_of_two(total, int(sizes[0]), int(sizes[1]))
    draws = np.random.default_rng(0).multivariate_hypergeometric(sizes, total, size=_SHUFFLES)
    return float(np.ptp(draws / sizes, axis=1).mean())


def mcnemar(negative_flips: int, positive_flips: int) -> float:
    """The exact two-sided p-value for two models being equally accurate on the same rows."""
    if negative_flips == positive_flips:
        return 1.0
    from scipy.special import betainc

    fewer, more = sorted((negative_flips, positive_flips))
    # P(Binomial(fewer + more, ½) ≤ fewer) = I½(more, fewer + 1)
    return min(1.0, 2 * float(betainc(more, fewer + 1, 0.5)))
