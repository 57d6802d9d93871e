"""The tables of a poison study."""

from collections.abc import Callable

import pandas as pd

from steadfair.poison.methods import METHODS
from steadfair.report.parts import StudyResult, Table, mean_and_spread, number
from steadfair.report.poison.frames import CASE, most_clean, percent
from steadfair.report.tabulate import (
    case_table,
    differences,
    marked_preferred,
    mean_interval,
    over_seeds,
)

_STRATA = {"dp": ["all"], "eo": ["favourable"], "eodds": ["favourable", "unfavourable"]}


def _table(
    name: str,
    caption: str,
    frame: pd.DataFrame,
    row: Callable[[pd.DataFrame], dict[str, str]],
    *more_keys: str,
) -> Table:
    """An attack at a time."""
    frame = pd.concat(attacked for _, attacked in frame.groupby(CASE[:3], sort=False))
    frame = frame.assign(clean_share=frame["clean_share"].map(percent))
    return case_table(name, caption, frame, [*CASE, "method", *more_keys], row)


def _results(study: StudyResult) -> Table:
    def row(runs: pd.DataFrame) -> dict[str, str]:
        return {
            "Accuracy": mean_interval(runs, "accuracy", "accuracy_"),
            "Over seeds": f"± {number(runs['accuracy'].std())}" if study.seeds > 1 else "",
            "Training gap": number(runs["train_gap"].mean()),
            "Test gap": mean_interval(runs, "gap"),
            "Disparate impact": number(runs["disparate_impact"].mean(), 2),
        }

    caption = f"Test figures with 95% intervals{over_seeds(study)}."
    repeated = study.runs.duplicated(["notion", "attack", "model_file"])
    if repeated.any():
        caption += " A method that ignores the clean rows is listed once for each attack."
    return _table("results", caption, study.runs[~repeated], row)


def _paired(study: StudyResult, paired: pd.DataFrame) -> Table:
    repeats = ~paired["method"].map(lambda name: METHODS[name].reads_clean)
    paired = paired[~repeats | paired.index.isin(most_clean(paired).index)]
    row = differences({"accuracy": "Accuracy − baseline's", "gap": "Gap − baseline's"})
    caption = f"Paired differences on the same test rows, with 95% intervals{over_seeds(study)}."
    return _table("paired", caption, paired, row, "baseline")


def _groups(study: StudyResult) -> Table:
    def row(each: pd.DataFrame) -> dict[str, str]:
        return {
            "Test rows": f"{each['rows'].mean():,.0f}",
            "Accepted": mean_interval(each, "value"),
        }

    frame = most_clean(study.records("groups"))
    frame = frame.assign(among=[_STRATA[each.notion][each.stratum] for each in frame.itertuples()])
    caption = f"Each group's share accepted{over_seeds(study)}."
    return _table("groups", caption, frame, row, "among", "name")


def _choices(study: StudyResult) -> Table:
    def row(one: pd.DataFrame) -> dict[str, str]:
        return {
            "Weight λ": number(one["weight"].iloc[0]),
            "Training gap": number(one["train_gap"].iloc[0]),
            "Validated accuracy": number(one["validation_accuracy"].iloc[0]),
        }

    runs = most_clean(study.runs[study.runs["seed"] == study.first_seed])
    caption = (
        f"What was chosen for seed {study.first_seed}. Accuracy is validated on the clean rows, by "
        "cross-validation where a method learns from them. Of the methods that meet the bound and "
        "are within one standard error of the best, the most defended is preferred."
    )
    return _table("choices", caption, marked_preferred(runs), row)


def _repairs(runs: pd.DataFrame) -> Table:
    def row(each: pd.DataFrame) -> dict[str, str]:
        flipped = each["flipped_rows"].any()
        return {
            "Training rows": f"{each['train_rows'].mean():,.0f}",
            "Clean rows": f"{each['clean_rows'].mean():,.0f}",
            "Reliance": mean_and_spread(each["reliance"]),
            "Flipped": f"{each['flipped_rows'].mean():,.0f}" if flipped else "",
            "Found": mean_and_spread(each["flips_found"]) if flipped else "",
        }

    caption = "Reliance is 1 unless the clean rows contradict the repaired labels."
    if runs["flipped_rows"].any():
        caption += " Found is the share of the flipped rows among as many of the most suspect."
    return _table("repairs", caption, runs, row)


def every_table(study: StudyResult) -> list[Table]:
    paired, repairs = study.records("paired"), study.runs.dropna(subset="reliance")
    return [
        _results(study),
        *([] if paired.empty else [_paired(study, paired)]),
        *([] if repairs.empty else [_repairs(repairs)]),
        _groups(study),
        _choices(study),
    ]
