"""The arrays that the dual solver works in, and the plan of its warm starts."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple, Self

import numpy as np

from steadfair.svm.chain import Chain

_LONGEST_STRETCH = 20
_NOT_SPARSE = np.zeros(0, np.int64), np.zeros(0, np.uint16), np.zeros(0)

Sparse = tuple[np.ndarray, np.ndarray, np.ndarray]


class Matrix(NamedTuple):
    """A kernel on distinct inputs. `starts`, `columns` and `values` are its sparse copy, if any."""

    K: np.ndarray
    factored: bool  # K holds a row of features for each point, and the kernel is K·Kᵀ
    diagonal: np.ndarray
    starts: np.ndarray
    columns: np.ndarray
    values: np.ndarray
    spread: float  # the variance of the points in feature space
    point: np.ndarray  # of each merged row
    y: np.ndarray  # of each merged row

    @classmethod
    def of_kernel(
        cls, K: np.ndarray, sparse: Sparse | None, point: np.ndarray, y: np.ndarray
    ) -> Self:
        diagonal, (starts, columns, values) = K.diagonal().copy(), sparse or _NOT_SPARSE
        spread = float(diagonal.mean() - K[:: 1 + len(K) // 256].mean())
        return cls(K, False, diagonal, starts, columns, values, spread, point, y)

    @classmethod
    def of_factor(cls, Z: np.ndarray, y: np.ndarray) -> Self:
        diagonal, centre = np.einsum("ij,ij->i", Z, Z), Z.mean(axis=0)
        spread = float(diagonal.mean() - centre @ centre)
        return cls(Z, True, diagonal, *_NOT_SPARSE, spread, np.arange(len(y)), y)


class Points(NamedTuple):
    """A value for each distinct input."""

    low: np.ndarray
    mid: np.ndarray
    high: np.ndarray
    beta: np.ndarray
    g: np.ndarray
    up: np.ndarray
    down: np.ndarray
    guide: np.ndarray  # the best guess at the optimal scores
    spare: np.ndarray
    chosen: np.ndarray
    moved: np.ndarray  # points whose columns are still to be added to g,
    moves: np.ndarray  # and by how much


class Pairs(NamedTuple):
    """The working set of SMO."""

    member: np.ndarray
    beta: np.ndarray
    g: np.ndarray
    up: np.ndarray
    down: np.ndarray
    number: np.ndarray  # 0, 1, 2, …
    filled: np.ndarray
    distances: np.ndarray  # rows of ‖φᵢ − φⱼ‖²/2, filled on first use


class Tableau(NamedTuple):
    """[[0, 1ᵀ], [1, K]] on a working set, swept on b (place 0) and the points held on the margin.

    It maps changes of g (swept) and β (others) to changes of −β (swept) and g (others). Its value
    is the lower triangle of T, less Σ UₖVₖᵀ over the pending pivots.
    """

    T: np.ndarray
    U: np.ndarray
    V: np.ndarray
    A: np.ndarray  # for points that join: their kernel values at the swept places,
    Z: np.ndarray  # and T times those
    diagonal: np.ndarray
    member: np.ndarray
    place: np.ndarray  # of each point, or 0
    swept: np.ndarray
    beta: np.ndarray
    g: np.ndarray
    up: np.ndarray
    down: np.ndarray
    floor: np.ndarray  # the next knot below
    ceiling: np.ndarray
    column: np.ndarray
    cause: np.ndarray
    effect: np.ndarray
    counts: np.ndarray  # of places, swept points and pending pivots
    words: np.ndarray  # BLAS takes every argument by address
    numbers: np.ndarray  # 1, 0 and −1


class Plan(NamedTuple):
    """Problem p starts at source + stretch·(source − older), of `saved`, and goes to `store`."""

    source: np.ndarray
    older: np.ndarray
    stretch: np.ndarray
    store: np.ndarray
    saved: np.ndarray  # β, g, up and down of five solutions
    error: np.ndarray  # for each: bounds on the rounding in g, and in its last change
    bounds: np.ndarray  # base and boosted, for the label +1 and then −1
    ledger: np.ndarray  # of work, for choosing the method


def make_plan(M: Matrix, chain: Chain) -> Plan:
    """A run of one C follows `extra`. Its first problem follows the first of the earlier runs."""
    n, cold = len(M.K), 4
    heads: list[tuple[int, float]] = [(cold, 0.0)]
    run: list[tuple[int, float]] = []
    steps = []
    for C, extra in zip(chain.C.tolist(), chain.extra.tolist(), strict=True):
        fresh = heads[-1][1] != C
        line, at = (heads, C) if fresh else (run, extra)
        (source, near), (older, far) = line[-1], line[max(-2, -len(line))]
        stretch = (at - near) / (near - far) if near != far else 0.0
        store = len(line) % 2 + (0 if fresh else 2)
        steps.append((source, older, stretch if abs(stretch) <= _LONGEST_STRETCH else 0.0, store))
        line.append((store, at))
        run = [(store, extra)] if fresh else run
    sources, olders, stretches, stores = map(np.array, zip(*steps, strict=True))
    saved = np.zeros((5, 4, n))
    saved[cold, 2:] = [[1.0], [-1.0]]  # β = 0, and no knot holds it
    bounds = [
        np.bincount(M.point, weights * (label == M.y), n)
        for label in (1, -1)
        for weights in (chain.base, chain.boosted)
    ]
    return Plan(
        sources, olders, stretches, stores, saved, np.zeros((5, 2)), np.array(bounds), np.zeros(2)
    )


@contextmanager
def workspace(
    n: int, places: int, pair_set: int, delayed: int, joining: int, spare: list[np.ndarray]
) -> Iterator[tuple[Points, Pairs, Tableau]]:
    """The two square arrays are borrowed from `spare`; nothing depends on what they hold."""
    size, width = min(n, pair_set) + 16, places // 16 * 16 + 24  # no power of two
    try:
        cells = spare.pop()
    except IndexError:
        cells = np.zeros(places * width + size**2 // 2 + 1)
    T, distances = np.split(cells, [places * width])

    def zeros(names: str, *shape: int, dtype: type = float) -> dict[str, np.ndarray]:
        return {name: np.zeros(shape, dtype) for name in names.split()}

    points = Points(
        **zeros("low mid high beta g up down guide", n),
        spare=np.zeros(max(n, places)),
        chosen=np.zeros(n, np.int64),
        moved=np.zeros(2 * n + 1, np.uint32),
        moves=np.zeros(2 * n + 1),
    )
    pairs = Pairs(
        **zeros("g up down", size, dtype=np.float32),
        member=np.zeros(size, np.uint32),
        beta=np.zeros(size),
        number=np.arange(size, dtype=np.int32),
        filled=np.zeros(size, np.uint8),
        distances=distances.view(np.float32),
    )
    tableau = Tableau(
        **zeros("U V", delayed, width),
        **zeros("A Z", joining, width),
        **zeros("diagonal swept beta g up down floor ceiling column cause effect", width),
        T=T.reshape(-1, width),
        member=np.zeros(width, np.uint32),
        place=np.zeros(n, np.int64),
        counts=np.zeros(3, np.int64),
        words=np.zeros(6, np.int32),
        numbers=np.array([1.0, 0.0, -1.0]),
    )
    yield points, pairs, tableau
    spare.append(cells)
