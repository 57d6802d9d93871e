"""A finished poison run's accuracies, beside two more fits to the same rows and flipped labels.

    steadfair run config/poison.yaml && python benchmarks/poison_peers.py config/poison.yaml

One is Fairlearn's ExponentiatedGradient. The other is a control, under `group_margin`: `repair`
with the clean rows' labels shuffled.
"""

import argparse
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
from fairlearn.reductions import DemographicParity, ExponentiatedGradient
from sklearn.linear_model import LogisticRegression

from steadfair.core.store import Tree, load_tree
from steadfair.data.dataset import Dataset
from steadfair.data.encoder import Encoder
from steadfair.data.splits import Split
from steadfair.metrics.acceptance import acceptance_gap
from steadfair.poison import cases
from steadfair.poison.methods import METHODS, repair
from steadfair.poison.problem import Problem, Rows, Scaling
from steadfair.workflow.config import load_config
from steadfair.workflow.plan import make_plan

SCRIPTS = Path(__file__).parents[1] / "workflow_scripts"


def fairlearn(train: Rows, X: np.ndarray, max_gap: float, seed: int) -> np.ndarray:
    # It bounds each group's distance from the overall rate. For two groups this is the same gap.
    bound = max_gap * np.bincount(train.groups).max() / len(train)
    model = ExponentiatedGradient(
        LogisticRegression(max_iter=1000), DemographicParity(difference_bound=bound)
    )
    model.fit(train.X, (train.y > 0).astype(int), sensitive_features=train.groups)
    return model.predict(X, random_state=seed) > 0


def shuffled_repair(train: Rows, clean: Rows, X: np.ndarray, gap: float, seed: int) -> np.ndarray:
    clean = clean.relabel(np.random.default_rng(seed).permutation(clean.y))
    sweep = repair.sweep(Problem(train, clean, Scaling.of(train.X), 2, max_gap=gap, seed=seed))
    return sweep.scorers[sweep.choose(gap)].score(X) > 0


def peer_runs(data: Dataset, split: Split, settings: Tree) -> Iterator[Tree]:
    share, max_gap = max(settings["clean_shares"]), settings["max_gap"]
    division = cases.simulated(split, share)
    encoder = Encoder.fit(data.table.take(division.train), data.inputs, data.encoding)
    honest, clean, test = (
        cases.encoded(data, encoder, rows) for rows in (division.train, division.clean, split.test)
    )
    for attack in settings["attacks"]:
        train = honest.flip(cases.flips(attack, data, division.train, honest, split.seed))
        answers = {"Fairlearn": fairlearn(train, test.X, max_gap, split.seed)}
        if attack["kind"] == "group_margin":
            name = f"`repair`, {share:.0%} shuffled"
            answers[name] = shuffled_repair(train, clean, test.X, max_gap, split.seed)
        for name, accepted in answers.items():
            yield {
                "name": name,
                "attack": attack["name"],
                "accuracy": (accepted == (test.y > 0)).mean(),
                "gap": acceptance_gap(accepted, test.y, test.groups, 2, "dp"),
            }


def markdown(runs: pd.DataFrame) -> str:
    attacks = list(runs["attack"].unique())
    titles = ["Method", *(f"`{name}`" for name in attacks), "Training gap", "Test gap"]
    lines = [titles, ["---", *["--:"] * (len(titles) - 1)]]
    for name, each in runs.groupby("name", sort=False):
        accuracy = each.groupby("attack")["accuracy"].agg(["mean", "std"]).reindex(attacks)
        cells = [f"{mean:.3f} ± {std:.3f}" for mean, std in accuracy.to_numpy()]
        gaps = each["train_gap"].max(), each.groupby("attack")["gap"].mean().max()
        cells += [f"{gap:.3f}" for gap in gaps]
        lines.append([name, *("" if "nan" in cell else cell for cell in cells)])
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("config", type=Path, help="Studies with notion dp and two groups.")
    parser.add_argument("--seeds", type=int, default=5, help="How many of the run's seeds to use.")
    options = parser.parse_args()
    config = load_config([options.config])
    plan, seeds = make_plan(config, SCRIPTS), config.seeds[: options.seeds]
    output = Path(plan["output"])
    jobs = {job["file"]: job for step in plan["jobs"].values() for job in step.values()}
    print("Test accuracy: mean ± standard deviation over seeds. The training gap is the largest of")
    print("any run, and the test gap the largest mean under any attack.")
    for study in plan["jobs"]["aggregate"].values():
        runs = pd.DataFrame(load_tree(output / study["file"])["runs"])
        runs = runs[runs["seed"].isin(seeds)].drop_duplicates(["attack", "model_file"])
        runs["name"] = [
            f"`{run.method}`" + f", {run.clean_share:.0%} clean" * METHODS[run.method].reads_clean
            for run in runs.itertuples()
        ]
        peers: list[Tree] = []
        for result in study["inputs"]["results"]:
            fit = jobs[jobs[result]["inputs"]["fit"][0]]
            data, split = (load_tree(output / fit["inputs"][role][0]) for role in ("data", "split"))
            if split["seed"] in seeds:
                peers += peer_runs(Dataset.from_tree(data), Split(**split), fit["settings"])
        table = markdown(pd.concat([runs, pd.DataFrame(peers)]))
        print(f"\n{study['settings']['study']}\n\n{table}", flush=True)


if __name__ == "__main__":
    main()
