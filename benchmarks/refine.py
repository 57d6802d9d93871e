"""`search: refine` against `search: exhaustive`, on the thesis's Gaussian scenario and grids."""

import argparse

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits
from tuning_data import SECONDS, planned, result

from steadfair.svm.fit import fit_svm

SEARCHES = ("exhaustive", "refine")
TUNING = ("update_old", "update_tune", "update_tune_weights")
# Each figure, with the sign that makes a higher value worse.
FIGURES = {"balanced_accuracy": -1, "unfair_regression": 1}


def measure(dataset: str, seed: int, search: str) -> pd.DataFrame:
    SECONDS.clear()
    changes = {"studies": {"gaussian": {"search": search}}}
    runs = pd.DataFrame(result(planned("gaussian", dataset, seed, changes)).runs)
    result.cache_clear()
    seconds = sum(SECONDS[step] for step in TUNING)
    return runs.assign(dataset=dataset, seed=seed, search=search, seconds=seconds)


def print_cost(runs: pd.DataFrame) -> None:
    print("| Data | Tuning for a seed, exhaustive | Refine | Cheaper by |\n|---|--:|--:|--:|")
    for dataset, part in runs.groupby("dataset", sort=False):
        whole, refined = part.groupby("search").seconds.mean()[list(SEARCHES)]
        print(f"| {dataset} | {whole:.1f} s | {refined:.2f} s | {whole / refined:.1f}× |")


def print_quality(runs: pd.DataFrame) -> None:
    print("\n| Data | Notion | Method | Score, exhaustive | Refine | Gap, exhaustive | Refine |")
    print("|---|---|---|--:|--:|--:|--:|")
    updates = runs[runs.method != "old"]
    for key, part in updates.groupby(["dataset", "notion", "method"], sort=False):
        cells = list(key)
        for figure, sign in FIGURES.items():
            whole, refined = (part[figure][part.search == search] for search in SEARCHES)
            worse = sign * (refined.mean() - whole.mean()) > whole.sem()
            cells.append(f"{whole.mean():.4f} ± {whole.sem():.4f}")
            cells.append(f"{refined.mean():.4f}" + " (worse)" * int(worse))
        print(f"| {' | '.join(cells)} |")
    print("\nTest means ± a standard error; (worse) marks a mean worse by more than that error.")
    print(f"Candidates that did not converge: {updates.unconverged_candidates.sum():,.0f}.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--data", nargs="+", default=["german", "compas"])
    options = parser.parse_args()
    fit_svm(np.eye(2), np.array([1, -1]), C=1, gamma=1)  # compiling stays out of the times
    runs = pd.concat(
        measure(dataset, seed, search)
        for dataset in options.data
        for seed in range(options.seeds)
        for search in SEARCHES
    )
    print_cost(runs)
    print_quality(runs)


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
