"""The tables of an update study."""

import json
from typing import Any

import pandas as pd

from steadfair.report.parts import StudyResult, Table, mean_and_spread, number
from steadfair.report.tabulate import (
    case_table,
    differences,
    marked_preferred,
    mean_interval,
    over_seeds,
)

_KEYS = ["dataset", "notion", "method"]


def results(study: StudyResult) -> Table:
    def row(runs: pd.DataFrame) -> dict[str, str]:
        scores = {
            "Accuracy": mean_and_spread(runs["accuracy"]),
            "Balanced accuracy": mean_and_spread(runs["balanced_accuracy"]),
        }
        if runs["method"].iloc[0] == "old":
            return scores
        gated = "verdict" in runs
        return scores | {
            "Flip rate": number(runs["flip_rate"].mean()),
            "Gap (95% interval)": mean_interval(runs, "unfair_regression"),
            "Chance": number(runs["chance"].mean()),
            "Passes": f"{(runs['verdict'] == 'pass').sum()} of {len(runs)}" if gated else "",
        }

    return case_table("results", f"Test figures{over_seeds(study)}.", study.runs, _KEYS, row)


def paired(study: StudyResult) -> Table:
    over_old = {"accuracy_over_old": "Accuracy − old model's"}
    over_naive = {"accuracy_over_naive": "Accuracy − naive's", "gap_over_naive": "Gap − naive's"}

    def row(audits: pd.DataFrame) -> dict[str, str]:
        is_naive = audits["method"].iloc[0] == "naive"
        return differences(over_old if is_naive else over_old | over_naive)(audits)

    caption = f"Paired differences on the same test rows, with 95% intervals{over_seeds(study)}."
    return case_table("paired", caption, study.records("audits"), _KEYS, row)


def groups(study: StudyResult) -> Table:
    def row(each: pd.DataFrame) -> dict[str, str]:
        return {
            "Test rows": f"{each['rows'].mean():,.0f}",
            "Old model right": f"{each['old_correct'].mean():,.0f}",
            "Negative flips": f"{each['negative_flips'].mean():,.0f}",
            "Flip rate (95% interval)": mean_interval(each, "flip_rate"),
        }

    frame = pd.json_normalize(study.records("audits").to_dict("records"), "groups", _KEYS)
    caption = f"Each group's level of harm{over_seeds(study)}."
    return case_table("groups", caption, frame, [*_KEYS, "name"], row)


def _short(value: Any) -> str:
    if isinstance(value, dict):
        return ", ".join(f"{key} {_short(each)}" for key, each in value.items())
    return f"{value:.3g}" if isinstance(value, float) else str(value)


def choices(study: StudyResult) -> Table:
    def row(one: pd.DataFrame) -> dict[str, str]:
        run = one.iloc[0]
        return {
            "Validated gain": number(run.validation_gain, signed=True),
            "Training gap": number(run.train_gap),
            "Validated gap": number(run.validation_gap),
            "Test gap": number(run.unfair_regression),
        }

    runs = study.runs[(study.runs["seed"] == study.first_seed) & (study.runs["method"] != "old")]
    runs = runs.assign(preferred=runs["preferred"].astype(bool) & runs["worthwhile"].astype(bool))
    runs = marked_preferred(runs).assign(choice=runs["choice"].map(json.loads).map(_short))
    caption = f"What validation chose for seed {study.first_seed}, and the gap on each kind of row."
    return case_table("choices", caption, runs, [*_KEYS, "choice"], row)
