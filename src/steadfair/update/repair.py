"""Methods that repair a fitted model from its out-of-fold scores. To add one, add it to FITTERS."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from steadfair.core.errors import InputError
from steadfair.models.repairs import Blend, Hold, Outputs, Repair, log_odds, memberships
from steadfair.update.selection import Selection
from steadfair.update.tally import Ledger, Tally

_PENALTIES = np.concatenate([[0.0], np.geomspace(0.02, 200, 64)])
_SWEEPS = 5


@dataclass(frozen=True)
class Evidence:
    """The validation rows: encoded inputs, and both models' outputs, neither fitted on them."""

    X: np.ndarray
    y: np.ndarray
    groups: np.ndarray
    old: Outputs
    new: Outputs

    @cached_property
    def ledger(self) -> Ledger:
        return Ledger.of(self.y, self.groups, self.old.accepted, np.ones(len(self.y), dtype=bool))

    def tally(self, repair: Repair) -> Tally:
        return self.ledger.count(repair.accepts(self.old, self.new, self.X))

    @cached_property
    def group_model(self) -> tuple[np.ndarray, np.ndarray]:
        """Weights and biases of P(group | x), with a column for each group that has rows."""
        from sklearn.exceptions import ConvergenceWarning
        from sklearn.linear_model import LogisticRegression

        known = self.groups >= 0
        sizes = np.unique(self.groups[known], return_counts=True)[1]
        if self.X.shape[1] == 0 or len(sizes) < 2:
            return np.zeros((self.X.shape[1], len(sizes))), np.log(sizes)
        with warnings.catch_warnings():
            # Any group model gives a valid rule, since its gap is counted and not assumed.
            warnings.simplefilter("ignore", ConvergenceWarning)
            model = LogisticRegression(max_iter=300).fit(self.X[known], self.groups[known])
        weights, biases = model.coef_.T, model.intercept_
        if len(sizes) == 2:
            return np.pad(weights, [(0, 0), (1, 0)]), np.pad(biases, (1, 0))
        return weights, biases


def _threshold(outputs: Outputs) -> float:
    """The score at which a model's decision turns: 0, unless its decisions say otherwise."""
    accepted, score = outputs
    if np.ptp(accepted.astype(int)) == 0 or np.mean(accepted != (score > 0)) <= 1e-3:
        return 0.0
    if score[accepted].mean() < score[~accepted].mean():
        raise InputError(
            "The scores fall where the predictions are favourable. `scores` must be the "
            "probability of the favourable outcome: give 1 minus this column."
        )
    ordered, refused = np.sort(score), int((~accepted).sum())
    return float(ordered[refused - 1 : refused + 1].mean())


def calibrate(outputs: Outputs, y: np.ndarray) -> list[float]:
    """Platt's slope, and the model's own threshold, so that no penalty means no change."""
    from sklearn.linear_model import LogisticRegression

    threshold, scale = _threshold(outputs), outputs.score.std()
    if scale == 0 or np.ptp(y) == 0:
        return [1.0, threshold]
    slope = LogisticRegression().fit(outputs.score[:, None] / scale, y).coef_.item()
    return [float(max(slope, 1e-3) / scale), threshold]


def _stacked(tallies: list[Tally]) -> Tally:
    return Tally(np.concatenate([each.right for each in tallies]), tallies[0].totals)


def fit_hold(evidence: Evidence, selection: Selection) -> Hold:
    """Choose each group's λ by coordinate search, under the selection rule."""
    calibration = calibrate(evidence.new, evidence.y)
    old = evidence.old.accepted
    against = log_odds(evidence.new.score, calibration) * np.where(old, -1.0, 1.0)
    # Only rows that the new model would change can depend on λ.
    open_rows = np.flatnonzero(against > 0)
    shares = memberships(evidence.X[open_rows], *evidence.group_model)
    if selection.notion == "eo":
        shares *= old[open_rows, None]
    room = np.expm1(np.minimum(against[open_rows], 50))
    ledger = Ledger(evidence.ledger.cells[open_rows], evidence.ledger.totals)
    unchanged = evidence.ledger.count(old).right - ledger.count(old[open_rows]).right

    def tally(penalties: np.ndarray) -> Tally:
        changed = ledger.count(old[open_rows] ^ (room > shares @ penalties))
        return Tally(unchanged + changed.right, ledger.totals)

    penalties = np.zeros(shares.shape[1])
    for _ in range(_SWEEPS):
        # Of all single moves, the best: trying groups in turn would spend the allowed loss of
        # score on whichever came first. The present λ stands first, so it wins ties.
        moves = [penalties] + [
            np.where(np.arange(len(penalties)) == group, value, penalties)
            for group in range(len(penalties))
            for value in _PENALTIES
        ]
        best = selection.choose(_stacked([tally(move) for move in moves]))
        if best == 0:
            break
        penalties = moves[best]
    return Hold(calibration, penalties, *evidence.group_model, selection.notion)


def fit_blend(evidence: Evidence, selection: Selection) -> Blend:
    calibrations = [calibrate(outputs, evidence.y) for outputs in (evidence.new, evidence.old)]
    blends = [Blend(calibrations[0], calibrations[1], share / 40) for share in range(41)]
    return blends[selection.choose(_stacked([evidence.tally(blend) for blend in blends]))]


FITTERS: dict[str, Callable[[Evidence, Selection], Repair]] = {"hold": fit_hold, "blend": fit_blend}
