"""`distil`: boosted trees that learn `hold`'s margin, and then need neither model nor any group.

A student follows its teacher only partly, so the teacher's strength is chosen on the student's own
out-of-fold counts. Two students in each fold serve every strength: one of the candidate, and one
of a strong `hold`. A weighted sum of their scores is again a sum of trees.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.special import expit

from steadfair.core.errors import InputError
from steadfair.data.validation import out_of_fold
from steadfair.models.protocol import Outputs
from steadfair.models.repairs import Hold
from steadfair.trees.boost import Boosting, fit_trees
from steadfair.trees.ensemble import Ensemble, Nodes, join
from steadfair.update.calibration import shift_to_accept
from steadfair.update.evidence import RepairEvidence
from steadfair.update.tally import Tally

_SIZE = Boosting(trees=300, leaves=15, learning_rate=0.3, min_leaf=10)
_SHARPNESS = 3.0  # targets are sigmoid(this × margin), which spends the trees near the cut
_TEACHER_GAP = 0.3  # the share of the naive gap that the teaching `hold` leaves
_STRONG = 5.0  # the second student learns this multiple of its λ
_MIXES = 3 * np.linspace(0, 1, 161) ** 1.5  # the second student's part in the sum
_THIN_FROM = 5_000  # rows


@dataclass(frozen=True)
class Student:
    trees: Ensemble
    strength: float  # 0 follows the candidate, and 1 the strong teacher
    follows_teacher: float  # the share of validation rows on which they agree
    overturned: int  # validation rows on which it goes against both models


def best_teacher(gaps: np.ndarray, gains: np.ndarray) -> int:
    """Among `hold`'s candidates, whose first is the naive update. It sets which groups to hold."""
    enough = gaps <= max(gaps.min(), _TEACHER_GAP * gaps[0])
    return int(np.where(enough, gains, -np.inf).argmax())


def _summed(parts: list[tuple[float, Ensemble]], shift: float) -> Ensemble:
    nodes = [
        Nodes(*(getattr(trees, name) for name in Nodes._fields))._replace(value=times * trees.value)
        for times, trees in parts
    ]
    base = shift + sum(times * trees.base for times, trees in parts)
    return join(nodes, base, parts[0][1].width)


@dataclass(frozen=True)
class Distillation:
    evidence: RepairEvidence
    hold: Hold
    # Rows → the candidate's outputs on them, when it is trained on them alone. Out-of-fold scores
    # would not do: those of the other folds come from fits that saw the held-out labels.
    candidate: Callable[[np.ndarray], Outputs]

    def _margins(self, rows: np.ndarray, new: Outputs) -> np.ndarray:
        """Both teachers'. They need no label."""
        old, X = self.evidence.rows.old.take(rows), self.evidence.raw.linear[rows]
        teachers = (
            replace(self.hold, penalties=times * self.hold.penalties, shift=0.0)
            for times in (0, _STRONG)
        )
        return np.array([each.outputs(old, new, X).score for each in teachers])

    def _students(self, train: np.ndarray) -> list[Ensemble]:
        raw, weights = self.evidence.raw, self.evidence.rows.sample.weights
        if not raw.encoder.parts:
            raise InputError("`distil` trains on the inputs, and the table has none.")
        margins = self._margins(train, self.candidate(train))
        # Rows far from the cut say little about where it lies: a few stand for them all.
        chance = np.exp(1.5 * (1 - np.abs(margins).min(axis=0))).clip(0.1, 1)
        chance = np.maximum(chance, min(1, _THIN_FROM / len(train)))
        kept = np.random.default_rng(0).random(len(train)) < chance
        X, codes = raw.coded[train[kept]], raw.encoder.coded().holds("codes")
        weights = (1 if weights is None else weights[train[kept]]) / chance[kept]
        return [
            fit_trees(X, expit(_SHARPNESS * each), weights, categorical=codes, size=_SIZE)
            for each in margins[:, kept]
        ]

    @cached_property
    def _crossed(self) -> np.ndarray:
        def predict(train: np.ndarray, held: np.ndarray) -> np.ndarray:
            X = self.evidence.raw.coded[held]
            return np.array([each.score(X) for each in self._students(train)]) / _SHARPNESS

        return out_of_fold(self.evidence.rows.fold, predict)

    def _decide(self, pair: np.ndarray, mix: float) -> tuple[float, np.ndarray]:
        margins, shift = np.array([1 - mix, mix]) @ pair, 0.0
        if self.evidence.keeps_share:
            weights = self.evidence.weights
            shift = shift_to_accept(margins, weights, weights @ self.evidence.new.accepted)
        return shift, margins + shift > 0

    def tally(self) -> Tally:
        """The validation counts of each strength."""
        accepted = [np.packbits(self._decide(self._crossed, mix)[1]) for mix in _MIXES]
        return self.evidence.rows.ledger.count_packed(np.array(accepted))

    def student(self, place: int) -> Student:
        """The model for one of `tally`'s candidates."""
        mix, rows, new = float(_MIXES[place]), self.evidence.rows, self.evidence.new
        shift, accepted = self._decide(self._crossed, mix)
        every = np.arange(len(accepted))
        parts = zip([1 - mix, mix], self._students(every), strict=True)
        trees = _summed([(times / _SHARPNESS, each) for times, each in parts if times], shift)
        taught = self._decide(self._margins(every, new), mix)[1]
        follows = np.average(accepted == taught, weights=self.evidence.weights)
        overturned = (rows.old.accepted == new.accepted) & (accepted != new.accepted)
        return Student(trees, mix, float(follows), int(overturned[rows.fold >= 0].sum()))
