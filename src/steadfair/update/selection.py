"""Mitigation (i): among candidates that score well enough, the lowest validated gap."""

from dataclasses import dataclass

import numpy as np

from steadfair.metrics.intervals import rates
from steadfair.update.tally import Tally

_ROUNDING = 1e-12


@dataclass(frozen=True)
class Selection:
    """One of `tolerance` (the thesis's δ) and `keep_gain` says what scoring well enough means."""

    metric: str
    notion: str
    naive: Tally  # of the one candidate with the best score
    tolerance: float | None = None
    keep_gain: float | None = None

    def eligible(self, tally: Tally) -> np.ndarray:
        scores, naive = tally.scores(self.metric), self.naive.scores(self.metric)[0]
        if self.keep_gain is None:
            lowest_error = 1 - max(naive, scores.max())
            return 1 - scores <= (1 + (self.tolerance or 0)) * lowest_error + _ROUNDING
        gain = max(0.0, self.naive.gain(self.metric))
        enough = scores >= naive - (1 - self.keep_gain) * gain - _ROUNDING
        # A gap must not close because a group is harmed more than the naive update harms it.
        flips, rows = self.naive.flips(self.notion)
        before = rates(flips[0], rows)
        ceiling = before + np.sqrt(rates(before * (1 - before), rows)) + _ROUNDING
        return enough & ~(rates(*tally.flips(self.notion)) > ceiling).any(axis=1)

    def choose(self, tally: Tally) -> int:
        """Ties go to the higher score, then to the earlier candidate."""
        gaps = tally.gaps(self.notion).round(12)
        return int(np.lexsort((-tally.scores(self.metric), gaps, ~self.eligible(tally)))[0])
