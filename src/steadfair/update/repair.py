"""Methods that repair a fitted model from its out-of-fold scores. To add one, add it to FITTERS."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from steadfair.core.errors import InputError
from steadfair.models.repairs import Blend, Hold, Outputs, Repair, contested, log_odds, memberships
from steadfair.update.selection import Selection
from steadfair.update.tally import Ledger, Tally

_PENALTIES = np.concatenate([[0.0], np.geomspace(0.02, 200, 400)])
_MOVES = 40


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
        return self.ledger.count(repair.outputs(self.old, self.new, self.X).accepted)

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
    if np.corrcoef(outputs.score, y)[0, 1] * np.sqrt(len(y)) < -4:  # four standard errors
        raise InputError(
            "The scores fall where the labels are favourable. `scores` must be the probability "
            "of the favourable outcome: give 1 minus this column."
        )
    return [float(max(slope, 1e-3) / scale), threshold]


def _stacked(tallies: list[Tally]) -> Tally:
    return Tally(np.concatenate([each.right for each in tallies]), tallies[0].totals)


@dataclass(frozen=True)
class _HoldSearch:
    """Over the rows that the new model would change, since no others depend on λ."""

    room: np.ndarray  # the change is made while the row's penalty is below this
    shares: np.ndarray  # (rows, groups): the penalty is shares @ λ
    cells: np.ndarray
    effect: np.ndarray  # +1 where the change mends the row, −1 where it is a negative flip
    unchanged: Tally  # the old model's

    def along(self, penalties: np.ndarray, group: int) -> Tally:
        """The counts at each of _PENALTIES for one group's λ, in one pass over the rows."""
        share, size = self.shares[:, group], self.unchanged.totals.size
        left = self.room - self.shares @ penalties + share * penalties[group]
        held_from = np.searchsorted(_PENALTIES, left / np.maximum(share, 1e-100))
        places = held_from * size + self.cells
        steps = np.bincount(places, self.effect, (len(_PENALTIES) + 1) * size).reshape(-1, size)
        changes = (steps.sum(axis=0) - steps.cumsum(axis=0)[:-1]).astype(np.int32)
        totals = self.unchanged.totals
        return Tally(self.unchanged.right + changes.reshape(-1, *totals.shape), totals)

    def best(self, selection: Selection) -> tuple[np.ndarray, Tally]:
        penalties = np.zeros(self.shares.shape[1])
        present = self.along(penalties, 0)[[0]]
        for _ in range(_MOVES):
            # Of all single moves, the best: trying groups in turn would spend the allowed loss of
            # score on whichever came first. The present λ stands first, so it wins ties.
            values, tallies = [], [present]
            for group in range(len(penalties)):
                line = self.along(penalties, group)
                place = selection.choose(line)
                values.append(_PENALTIES[place])
                tallies.append(line[[place]])
            move = selection.choose(_stacked(tallies))
            if move == 0:
                break
            penalties[move - 1], present = values[move - 1], tallies[move]
        return penalties, present


def fit_hold(evidence: Evidence, selection: Selection) -> Hold:
    """Choose each group's λ by coordinate search, under the selection rule."""
    calibration = calibrate(evidence.new, evidence.y)
    old, ledger = evidence.old.accepted, evidence.ledger
    free = contested(evidence.old, evidence.new, calibration)
    against = log_odds(evidence.new.score, calibration) * np.where(old, -1.0, 1.0)
    rows = np.flatnonzero(free & (against > 0) & (ledger.cells >= 0))
    room = np.expm1(np.minimum(against[rows], 50))
    effect = np.where(old == (evidence.y > 0), -1.0, 1.0)[rows]
    known = np.unique(evidence.groups[evidence.groups >= 0])
    old_correct = selection.naive.flips(selection.notion)[1][known]

    holds, tallies = [], []
    weights, biases = evidence.group_model
    # Floors of 0 penalise a group's flip rate. Floors at the groups' shares of the old-correct
    # rows penalise its excess over the others' rate, and so hold fewer of the others' rows.
    for floors in np.zeros(len(known)), old_correct / (old_correct.sum() + 1):
        shares = memberships(evidence.X[rows] @ weights + biases, [len(known)], floors)
        if selection.notion == "eo":
            shares *= old[rows, None]
        search = _HoldSearch(
            room,
            shares,
            ledger.cells[rows],
            effect,
            ledger.count(np.where(free, old, evidence.new.accepted)),
        )
        penalties, tally = search.best(selection)
        holds.append(Hold(calibration, penalties, weights, biases, floors, selection.notion))
        tallies.append(tally)
    return holds[selection.choose(_stacked(tallies))]


def fit_blend(evidence: Evidence, selection: Selection) -> Blend:
    calibrations = [calibrate(outputs, evidence.y) for outputs in (evidence.new, evidence.old)]
    blends = [Blend(calibrations[0], calibrations[1], share / 40) for share in range(41)]
    return blends[selection.choose(_stacked([evidence.tally(blend) for blend in blends]))]


FITTERS: dict[str, Callable[[Evidence, Selection], Repair]] = {"hold": fit_hold, "blend": fit_blend}
