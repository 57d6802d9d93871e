"""The tables of a poison study."""

from collections.abc import Iterator
from typing import Any

import pandas as pd

from steadfair.poison.methods import METHODS
from steadfair.report.parts import StudyResult, Table, interval, mean_and_spread, number
from steadfair.report.poison.frames import CASE, detail, most_clean, percent

_TITLES = {
    "dataset": "Data set",
    "notion": "Notion",
    "attack": "Attack",
    "clean_share": "Clean",
    "method": "Method",
    "baseline": "Baseline",
    "compared": "Among",
    "name": "Group",
}
_STRATA = {"dp": ["all rows"], "eo": ["favourable"], "eodds": ["favourable", "unfavourable"]}


def _cases(frame: pd.DataFrame, *more: str) -> Iterator[tuple[dict[str, str], pd.DataFrame]]:
    """Each case's rows over the seeds, with the cells that name it, an attack at a time."""
    frame = frame.assign(clean_share=frame["clean_share"].map(percent))
    # A key that never changes is in the findings, and would only widen the table.
    keys = [key for key in CASE if frame[key].nunique() > 1] + ["method", *more]
    for _, attacked in frame.groupby(CASE[:3], sort=False):
        for values, rows in attacked.groupby(keys, sort=False):
            yield {_TITLES[key]: value for key, value in zip(keys, values, strict=True)}, rows


def _table(name: str, rows: list[tuple[dict[str, str], dict[str, Any]]], caption: str) -> Table:
    cells = pd.DataFrame([names | figures for names, figures in rows]).fillna("")
    return Table(name, cells, caption, labels=len(rows[0][0]))


def _interval(rows: pd.DataFrame, value: str, ends: str = "", signed: bool = False) -> str:
    means = rows[[value, f"{ends}low", f"{ends}high"]].astype(float).mean()
    missing = int(rows[value].isna().sum())
    partly = f", undefined in {missing}" if 0 < missing < len(rows) else ""
    return interval(means.iloc[0], means.iloc[1], means.iloc[2], signed) + partly


def _scope(study: StudyResult) -> str:
    return f", as means over {study.seeds} seeds" if study.seeds > 1 else ""


def _results(study: StudyResult) -> Table:
    rows = [
        (
            names,
            {"Accuracy": _interval(runs, "accuracy", "accuracy_")}
            | ({"Over seeds": f"± {number(runs['accuracy'].std())}"} if study.seeds > 1 else {})
            | {
                "Training gap": number(runs["train_gap"].mean()),
                "Test gap": _interval(runs, "gap"),
                "Disparate impact": number(runs["disparate_impact"].mean(), 2),
            },
        )
        for names, runs in _cases(study.runs.drop_duplicates(["notion", "attack", "model_file"]))
    ]
    caption = f"Test figures with 95% intervals{_scope(study)}."
    if study.runs.duplicated(["notion", "attack", "model_file"]).any():
        caption += " A method that ignores the clean rows is listed once for each attack."
    return _table("results", rows, caption)


def _paired(study: StudyResult, paired: pd.DataFrame) -> Table:
    repeats = ~paired["method"].map(lambda name: METHODS[name].reads_clean)
    paired = paired[~repeats | paired.index.isin(most_clean(paired).index)]
    rows = [
        (
            names,
            {
                f"{key.title()} − baseline's": _interval(each, f"{key}.value", f"{key}.", True)
                for key in ("accuracy", "gap")
            },
        )
        for names, each in _cases(paired, "baseline")
    ]
    caption = f"Paired differences on the same test rows, with 95% intervals{_scope(study)}."
    return _table("paired", rows, caption)


def _groups(study: StudyResult) -> Table:
    frame = most_clean(detail(study, "groups"))
    strata = [_STRATA[row.notion][row.stratum] for row in frame.itertuples()]
    more = ["name"] if set(strata) == {"all rows"} else ["compared", "name"]
    rows = [
        (names, {"Test rows": f"{each['rows'].mean():,.0f}", "Accepted": _interval(each, "value")})
        for names, each in _cases(frame.assign(compared=strata), *more)
    ]
    share = percent(frame["clean_share"].max())
    clean = f", with {share} clean" if study.config["trusted"] is None else ""
    return _table("groups", rows, f"Each group's share accepted{clean}{_scope(study)}.")


def _choices(study: StudyResult) -> Table:
    runs = most_clean(study.runs[study.runs["seed"] == study.first_seed])
    rows = []
    for names, each in _cases(runs):
        run = each.iloc[0]
        names["Method"] += " (preferred)" if run["preferred"] else ""
        figures = {
            "Weight λ": number(run["weight"]),
            "Training gap": number(run["train_gap"]),
            "Validated accuracy": number(run["validation_accuracy"]),
        }
        rows.append((names, figures))
    caption = (
        f"What was chosen for seed {study.first_seed}. Accuracy is validated on the clean rows, by "
        "cross-validation where a method learns from them. Of the methods that meet the bound and "
        "are within one standard error of the best, the most defended is preferred."
    )
    return _table("choices", rows, caption)


def _repairs(runs: pd.DataFrame) -> Table:
    rows = []
    for names, each in _cases(runs):
        figures = {
            "Training rows": f"{each['train_rows'].mean():,.0f}",
            "Clean rows": f"{each['clean_rows'].mean():,.0f}",
            "Reliance": mean_and_spread(each["reliance"]),
        }
        if each["flipped_rows"].any():
            figures["Flipped"] = f"{each['flipped_rows'].mean():,.0f}"
            figures["Found"] = mean_and_spread(each["flips_found"])
        rows.append((names, figures))
    caption = "Reliance is 1 unless the clean rows contradict the repaired labels."
    if runs["flipped_rows"].any():
        caption += " Found is the share of the flipped rows among as many of the most suspect."
    return _table("repairs", rows, caption)


def every_table(study: StudyResult) -> list[Table]:
    paired, repairs = detail(study, "paired"), study.runs.dropna(subset="reliance")
    return [
        _results(study),
        *([] if paired.empty else [_paired(study, paired)]),
        *([] if repairs.empty else [_repairs(repairs)]),
        _groups(study),
        _choices(study),
    ]
