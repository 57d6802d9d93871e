"""Four kinds of update on four tables, with six methods: what does each repair, at what price?"""

import argparse
from pathlib import Path
from typing import Any

import pandas as pd
from threadpoolctl import threadpool_limits
from tuning_data import SECONDS, result

from steadfair.data.plan import plan_data
from steadfair.workflow.config import parse_config

REPAIRS = ["weighted", "congruent", "blend", "hold", "distil"]
CELL = ["update", "data"]
# The input that the old model lacks in "a new input": each table's record of the person's past.
NEW_INPUT = {
    "adult": "capital-gain",
    "compas": "priors_count",
    "credit": "PAY_0",
    "bank": "poutcome",
}
STUDY = {"kind": "update", "metric": "accuracy", "methods": REPAIRS, "folds": 3}
ROUNDS = {"max_iter": 50, "learning_rate": 0.2}
SMALL_TABLE = 10_000  # rows, under which the trees have 7 leaves and not 15


def datasets(credit: Path, bank: Path) -> dict[str, dict[str, Any]]:
    return {
        "adult": {"builtin": "adult"},
        "compas": {"builtin": "compas"},
        "credit": {
            "path": str(credit),
            "target": "DEFAULT",
            "favourable": 0,
            "sensitive": "AGE",
            "groups": {"young": {"below": 26}, "older": "rest"},
            "drop": ["ID"],
        },
        "bank": {
            "path": str(bank),
            "target": "y",
            "favourable": "yes",
            "sensitive": "marital",
            "drop": ["duration"],  # known only after the outcome
        },
    }


def planned(name: str, dataset: dict[str, Any], old: dict, new: dict) -> tuple[Any, Any]:
    given = STUDY | {"datasets": [name], "old": old, "new": new}
    config = parse_config({"datasets": {name: dataset}, "studies": {"suite": given}})
    study = config.studies["suite"]
    return study, plan_data(name, config.datasets[name], [study])


def measure(name: str, dataset: dict[str, Any], seed: int) -> pd.DataFrame:
    """Every kind of update ends in the same new model, and differs in the old one."""
    linear = {"model": "logistic", "params": {"C": 1}}
    study, data = planned(name, dataset, linear, linear)
    table, rows = result(data.prepare), len(result(data.split(study, seed)).train)
    leaves = 7 if len(table.table) < SMALL_TABLE else 15
    trees = {"model": "boosted_trees", "params": ROUNDS | {"max_leaf_nodes": leaves}}
    olds = {
        "More rows": trees | {"rows": -(-rows // 4)},
        "A new input": trees | {"features": [c for c in table.inputs if c != NEW_INPUT[name]]},
        "Linear → trees": linear,
        "Retuned trees": trees | {"params": {"max_leaf_nodes": 4, "max_iter": 50}},
    }
    runs = []
    for update, old in olds.items():
        study, data = planned(name, dataset, old, trees)
        found = pd.DataFrame(result(study.jobs(data, seed)[0]).runs)
        runs.append(found.assign(update=update, data=name, seed=seed))
    result.cache_clear()
    return pd.concat(runs)


def cut_and_kept(means: pd.DataFrame, method: str, percentages: bool = True) -> str:
    """`means` has each method's gap, and its gain in accuracy over the old model."""
    own, naive = means.loc[method], means.loc["naive"]
    if not percentages:
        return f"{own.gap:.3f}, {own.gain:+.3f}"
    return f"{1 - own.gap / naive.gap:.0%}, {own.gain / naive.gain:.0%}"


def print_table(heads: list[str], rows: list[list[str]]) -> None:
    print()
    for line in heads, ["---"] * len(heads), *rows:
        print(f"| {' | '.join(line)} |".replace("-0", "−0").replace("−0.000", "+0.000"))


def report(runs: pd.DataFrame) -> None:
    keys = [*CELL, "seed"]
    old = runs[runs.method == "old"].set_index(keys).accuracy.rename("old")
    runs = runs.join(old, on=keys).rename(columns={"unfair_regression": "gap"})
    runs = runs.assign(gain=runs.accuracy - runs.old)
    every, harmed, cells = [], [], []
    for cell, part in runs.groupby(CELL, sort=False):
        means = part.groupby("method")[["gap", "gain", "old", "chance"]].mean()
        naive = part[part.method == "naive"]
        # The seeds in which there is an update worth making, and a gap that is not chance.
        clear = int((naive.worthwhile.astype(bool) & (naive.low > 0)).sum())
        facts = [f"{means.old['naive']:.3f}", f"{means.chance['naive']:.3f}", str(clear)]
        every.append([*cell, *facts, *(cut_and_kept(means, m, False) for m in ["naive", *REPAIRS])])
        if 2 * clear >= len(naive):
            harmed.append([*cell, *(cut_and_kept(means, method) for method in REPAIRS)])
            cells.append(means)
    print(f"{runs.seed.nunique()} seeds. Each method's test gap, and its gain in accuracy:")
    heads = [f"`{method}`" for method in REPAIRS]
    print_table(["Update", "Data", "Old accuracy", "Chance", "Clear", "`naive`", *heads], every)
    if cells:
        pooled = pd.concat(cells).groupby("method").mean()
        harmed.append(["All of these", "", *(cut_and_kept(pooled, method) for method in REPAIRS)])
        print("\nThe cut in the gap and the gain kept, where half the seeds or more are clear:")
        print_table(["Update", "Data", *heads], harmed)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("credit", type=Path, help="UCI's Default of Credit Card Clients, as CSV")
    parser.add_argument("bank", type=Path, help="bank.csv, from UCI's Bank Marketing")
    parser.add_argument("--seeds", type=int, default=10)
    parser.add_argument("--runs", type=Path, default=Path("results/suite.csv"), help="to write")
    options = parser.parse_args()
    options.runs.parent.mkdir(parents=True, exist_ok=True)
    runs = []
    for seed in range(options.seeds):
        for name, dataset in datasets(options.credit, options.bank).items():
            runs.append(measure(name, dataset, seed))
            pd.concat(runs).to_csv(options.runs, index=False)
    report(pd.concat(runs).sort_values("update", kind="stable"))
    print(f"\n{SECONDS.total() / 60:.0f} processor minutes.")


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
