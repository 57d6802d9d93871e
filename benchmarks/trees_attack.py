"""The exact attack beside Veritas, on LightGBM's trees: answers and processor time.

Every numeric column moves within a box, and each row is pushed against the model's decision.
Veritas has the settings of its own robustness search, and only its calls are timed.
"""

import argparse
from pathlib import Path
from time import process_time

import numpy as np
import veritas
from lightgbm import LGBMClassifier
from threadpoolctl import threadpool_limits
from trees_data import CREDIT, encoded, tables

from steadfair.trees.attack import attack
from steadfair.trees.read import read_trees


def by_veritas(
    model: LGBMClassifier, X: np.ndarray, towards: np.ndarray, budget: np.ndarray, seconds: float
) -> tuple[np.ndarray, float]:
    """For each row 1 if flipped, 0 if certified and −1 if undecided, and the time of them all."""
    trees = veritas.get_addtree(model, silent=True)
    signed = {1: trees, -1: trees.negate_leaf_values()}
    config = veritas.Config(veritas.HeuristicType.MAX_OUTPUT)
    config.ignore_state_when_worse_than = 0.0
    config.stop_when_num_solutions_exceeds = 1
    config.max_focal_size, config.focal_eps = 1000, 0.2
    answers, spent = [], 0.0
    for x, sign in zip(X, towards, strict=True):
        ends = zip(x - budget, np.nextafter(x + budget, np.inf), strict=True)
        box = [veritas.Interval(low, high) for low, high in ends]
        start = process_time()
        search = config.get_search(signed[sign], box)
        reason = veritas.StopReason.NONE
        while reason == veritas.StopReason.NONE and process_time() - start < seconds:
            reason = search.steps(100)
        spent += process_time() - start
        found = search.num_solutions() and search.get_solution(0).output > 0
        stopped = reason in (veritas.StopReason.NONE, veritas.StopReason.OUT_OF_MEMORY)
        answers.append(1 if found else -1 if stopped else 0)
    return np.array(answers), spent


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("credit", type=Path, help=CREDIT)
    parser.add_argument("--rho", type=float, default=0.1)
    parser.add_argument("--rows", type=int, default=1000)
    parser.add_argument("--seconds", type=float, default=0.1, help="Veritas's CPU time for a row")
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    print(
        "| Table | Trees | Flipped | Undecided: ours, Veritas | Disagree | Ours, µs a row ", end=""
    )
    print(
        "| Veritas, µs a row | Ratio | Ours in L2: µs a row, undecided |\n|---" + "|---:" * 8 + "|"
    )
    for name, data in tables(args.credit):
        encoder, train, test = encoded(data, args.seed, codes=False)
        X, budget = test.X[: args.rows], args.rho * encoder.numeric
        for count in (100, 500):
            model = LGBMClassifier(n_estimators=count, num_leaves=15, n_jobs=1, verbose=-1)
            towards = -model.fit(train.X, train.y).predict(X)
            trees, found, times = read_trees(model).ensemble, {}, {}
            attack(trees, X[:2], towards[:2], budget, budget)
            for norm in ("box", "l2"):
                start = process_time()
                found[norm] = attack(trees, X, towards, budget, budget, norm=norm)
                times[norm] = (process_time() - start) * 1e6 / len(X)
                assert (
                    (model.predict(found[norm].examples) == towards) == found[norm].flipped
                ).all()
            ours = found["box"]
            theirs, spent = by_veritas(model, X, towards, budget, args.seconds)
            differ = (ours.flipped & (theirs == 0)) | (ours.certified & (theirs == 1))
            spent, left = spent * 1e6 / len(X), found["l2"].undecided.sum()
            print(
                f"| {name} | {count} | {ours.flipped.mean():.3f} | {ours.undecided.sum()}, "
                f"{np.sum(theirs < 0)} | {differ.sum()} | {times['box']:,.1f} | {spent:,.0f} | "
                f"{spent / times['box']:.0f}× | {times['l2']:,.1f}, {left} |",
                flush=True,
            )


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
