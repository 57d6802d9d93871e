"""The tables of a robust study. Figures are means over seeds."""

from collections.abc import Callable
from typing import Any

import pandas as pd

from steadfair.report.parts import StudyResult, Table, interval, mean_and_spread, number
from steadfair.report.robust.frames import gathered, radius

_KEYS = {"dataset": "Data set", "notion": "Notion", "model": "Model", "method": "Method"}


def _table(
    name: str,
    caption: str,
    frame: pd.DataFrame,
    row: Callable[[pd.DataFrame], dict[str, str]],
    **more_keys: str,
) -> Table:
    if frame.empty:
        return Table(name, frame, caption)
    keys = _KEYS | more_keys
    # What every row shares goes in the caption, to keep the table narrow.
    for key in ("dataset", "notion", "among"):
        if key in keys and frame[key].nunique() == 1:
            caption += f" {keys.pop(key)}: {frame[key].iloc[0]}."
    parts: Any = frame.groupby(list(keys), sort=False)
    rows = [dict(zip(keys.values(), key, strict=True)) | row(part) for key, part in parts]
    cells = pd.DataFrame(rows)
    return Table(name, cells.loc[:, (cells != "").any()], caption, labels=len(keys))


def _interval(rows: pd.DataFrame, value: str, prefix: str = "", signed: bool = False) -> str:
    middle, low, high = (
        rows[[value, f"{prefix}low", f"{prefix}high"]].astype(float).mean(skipna=False)
    )
    return interval(middle, low, high, signed=signed)


def _means(rows: pd.DataFrame, columns: dict[str, str]) -> dict[str, str]:
    return {title: number(rows[column].mean(skipna=False)) for column, title in columns.items()}


def results(study: StudyResult) -> Table:
    def row(runs: pd.DataFrame) -> dict[str, str]:
        counts = {"constant": runs["constant"].sum(), "bound not met": (~runs["bound_met"]).sum()}
        return {
            "Robust accuracy": _interval(runs, "robust_accuracy", "robust_accuracy_"),
            "Training gap": number(runs["train_gap"].mean()),
            "Test gap": _interval(runs, "gap"),
            "Flags": ", ".join(f"{flag} in {n} of {len(runs)}" for flag, n in counts.items() if n),
        }

    caption = f"Figures under attack at {radius(study)}, with 95% intervals."
    return _table("results", caption, gathered(study, "headlines"), row)


def unattacked(study: StudyResult) -> Table:
    def row(runs: pd.DataFrame) -> dict[str, str]:
        return {
            "Accuracy": mean_and_spread(runs["accuracy"]),
            "Accepted": number(runs["positive_rate"].mean()),
            "Training gap": number(runs["plain_train_gap"].mean()),
            "Test gap": _interval(runs, "plain_gap", "plain_"),
        }

    caption = "The same models with no attack. ± is the standard deviation over seeds."
    return _table("unattacked", caption, gathered(study, "headlines"), row)


def paired(study: StudyResult) -> Table:
    def row(changes: pd.DataFrame) -> dict[str, str]:
        return {
            f"{title} − baseline's": _interval(changes, f"{name}.value", f"{name}.", signed=True)
            for name, title in {"robust_accuracy": "Robust accuracy", "gap": "Gap"}.items()
        }

    caption = f"Paired differences on the same test rows at {radius(study)}, with 95% intervals."
    return _table("paired", caption, gathered(study, "changes"), row, baseline="Baseline")


def certified(study: StudyResult) -> Table:
    columns = {
        "robust_accuracy": "Robust accuracy",
        "certified_accuracy": "Certified floor",
        "gap": "Gap",
        "certified_gap": "Certified ceiling",
        "worst_gap": "Worst-case gap",
        "certified_worst_gap": "Its ceiling",
    }
    caption = f"What the attack found at {radius(study)}, each with its certified limit."
    runs = gathered(study, "headlines")
    return _table("certified", caption, runs, lambda some: _means(some, columns))


def groups(study: StudyResult) -> Table:
    def row(cells: pd.DataFrame) -> dict[str, str]:
        return {
            "Test rows": f"{cells['rows'].mean():,.0f}",
            "Accepted": number(cells["accepted"].mean(skipna=False)),
            "Robustly accepted": _interval(cells, "robustly_accepted"),
            "Certified": number(cells["certified_accepted"].mean(skipna=False)),
        }

    cells = gathered(study, "groups")
    caption = f"Each group's share accepted with no attack and at {radius(study)}."
    return _table("groups", caption, cells, row, among="True label", group="Group")


def theorem(study: StudyResult) -> Table:
    def row(runs: pd.DataFrame) -> dict[str, str]:
        limit = (runs["train_ramp_gap"] + runs["gap_slack"]).mean()
        return {
            "Training rows": f"{runs['train_rows'].mean():,.0f}",
            "Loss, |test − training|": number((runs.ramp_loss - runs.train_ramp_loss).abs().mean()),
            "Loss slack": number(runs["loss_slack"].mean(), 2),
            "Gap, |test − training|": number((runs.ramp_gap - runs.train_ramp_gap).abs().mean()),
            "True gap at most": number(limit, 2) + (" (says nothing)" if limit >= 1 else ""),
        }

    runs = study.runs
    runs = runs[(runs["rho"] == runs["train_rho"]) & runs["gap_slack"].notna()]
    caption = (
        "Theorem 1 for the ramp loss at 95% confidence, at each model's training radius: linear "
        "models, and kernels trained at ρ = 0. A limit of 1 or more says nothing, and the test "
        "interval is the figure to act on."
    )
    return _table("theorem", caption, runs, row)
