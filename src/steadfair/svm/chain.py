"""What the solvers share: a chain of neighbouring problems, and the arrays for its results."""

from typing import NamedTuple, Self

import numpy as np

# On the violation of the optimality conditions, in LIBSVM's measure. This is LIBSVM's default.
TOLERANCE = 1e-3


class Chain(NamedTuple):
    """Problem p has the dual bounds C[p]·(base + extra[p]·boosted), and starts from p − 1.

    Bounds are for the merged rows. Where `base` is 0, so is `boosted`.
    """

    base: np.ndarray
    boosted: np.ndarray
    C: np.ndarray
    extra: np.ndarray
    watched: np.ndarray  # merged rows whose decisions are wanted
    places: np.ndarray  # the bit that each of them sets
    slots: np.ndarray  # for each problem, where its solution is kept, or −1

    def bound(self, p: int) -> np.ndarray:
        return self.C[p] * (self.base + self.extra[p] * self.boosted)


class Solved(NamedTuple):
    accepted: np.ndarray  # for each problem, bits as np.packbits has them
    violation: np.ndarray  # for each problem; above TOLERANCE where the solver gave up
    alpha: np.ndarray  # for each slot
    w: np.ndarray  # for each slot, on explicit features
    b: np.ndarray  # for each slot

    @property
    def converged(self) -> np.ndarray:
        return self.violation <= TOLERANCE

    @classmethod
    def blank(cls, chain: Chain, bits: int, features: int) -> Self:
        count, kept = len(chain.C), chain.slots.max() + 1
        return cls(
            np.zeros((count, (bits + 7) // 8), dtype=np.uint8),
            np.zeros(count),
            np.zeros((kept, len(chain.base))),
            np.zeros((kept, features)),
            np.zeros(kept),
        )
