"""What the repairs learn from: both models' outputs on rows that neither was fitted on."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from steadfair.data.sample import take_rows
from steadfair.models.protocol import Outputs
from steadfair.models.repairs import contested
from steadfair.update.calibration import calibrate, shift_to_accept
from steadfair.update.rows import RawInputs, UpdateRows
from steadfair.update.tally import Tally


@dataclass(frozen=True)
class RepairEvidence:
    """Only the rows in a fold are counted, so only there need `new` be out of fold."""

    rows: UpdateRows
    new: Outputs
    raw: RawInputs
    keeps_share: bool

    @cached_property
    def weights(self) -> np.ndarray:
        """Of the rows in a fold, and 0 for the others."""
        weights = self.rows.sample.weights
        return (self.rows.fold >= 0) * (1.0 if weights is None else weights)

    def calibrated(self, outputs: Outputs) -> list[float]:
        sample, held = self.rows.sample, self.rows.fold >= 0
        return calibrate(outputs.take(held), sample.y[held], take_rows(sample.weights, held))

    @cached_property
    def calibration(self) -> list[float]:
        return self.calibrated(self.new)

    @cached_property
    def open_rows(self) -> np.ndarray:
        """Those in a fold whose decision a repair may change. No others depend on it."""
        return np.flatnonzero(
            contested(self.rows.old, self.new, self.calibration) & (self.rows.fold >= 0)
        )

    @cached_property
    def contest(self) -> tuple[Outputs, Outputs]:
        """The old and the new outputs on the open rows."""
        return self.rows.old.take(self.open_rows), self.new.take(self.open_rows)

    @cached_property
    def _count(self) -> Callable[[np.ndarray], Tally]:
        return self.rows.ledger.varying(self.open_rows, self.new.accepted)

    def settle(self, margins: np.ndarray) -> tuple[float, Tally]:
        """From a repair's margins on the open rows, the shift that it needs and its counts."""
        (old, new), shift = self.contest, 0.0
        if self.keeps_share:
            weights = self.weights[self.open_rows]
            shift = shift_to_accept(margins, weights, weights @ new.accepted)
        return shift, self._count(np.where(margins + shift == 0, old.accepted, margins + shift > 0))
