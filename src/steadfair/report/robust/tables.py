"""The tables of a robust study. Figures are means over seeds."""

import pandas as pd

from steadfair.report.parts import StudyResult, Table, mean_and_spread, number
from steadfair.report.robust.frames import radius
from steadfair.report.tabulate import case_table, differences, mean_interval

_KEYS = ["dataset", "notion", "model", "method"]


def _means(rows: pd.DataFrame, columns: dict[str, str]) -> dict[str, str]:
    return {title: number(rows[column].mean(skipna=False)) for column, title in columns.items()}


def results(study: StudyResult) -> Table:
    def row(runs: pd.DataFrame) -> dict[str, str]:
        counts = {"constant": runs["constant"].sum(), "bound not met": (~runs["bound_met"]).sum()}
        return {
            "Robust accuracy": mean_interval(runs, "robust_accuracy", "robust_accuracy_"),
            "Training gap": number(runs["train_gap"].mean()),
            "Test gap": mean_interval(runs, "gap"),
            "Flags": ", ".join(f"{flag} in {n} of {len(runs)}" for flag, n in counts.items() if n),
        }

    caption = f"Figures under attack at {radius(study)}, with 95% intervals."
    return case_table("results", caption, study.records("headlines"), _KEYS, row)


def unattacked(study: StudyResult) -> Table:
    def row(runs: pd.DataFrame) -> dict[str, str]:
        return {
            "Accuracy": mean_and_spread(runs["accuracy"]),
            "Accepted": number(runs["positive_rate"].mean()),
            "Training gap": number(runs["plain_train_gap"].mean()),
            "Test gap": mean_interval(runs, "plain_gap", "plain_"),
        }

    caption = "The same models with no attack. ± is the standard deviation over seeds."
    return case_table("unattacked", caption, study.records("headlines"), _KEYS, row)


def paired(study: StudyResult) -> Table:
    row = differences(
        {"robust_accuracy": "Robust accuracy − baseline's", "gap": "Gap − baseline's"}
    )
    caption = f"Paired differences on the same test rows at {radius(study)}, with 95% intervals."
    return case_table("paired", caption, study.records("changes"), [*_KEYS, "baseline"], row)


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
    runs = study.records("headlines")
    return case_table("certified", caption, runs, _KEYS, lambda some: _means(some, columns))


def groups(study: StudyResult) -> Table:
    def row(cells: pd.DataFrame) -> dict[str, str]:
        return {
            "Test rows": f"{cells['rows'].mean():,.0f}",
            "Accepted": number(cells["accepted"].mean(skipna=False)),
            "Robustly accepted": mean_interval(cells, "robustly_accepted"),
            "Certified": number(cells["certified_accepted"].mean(skipna=False)),
        }

    cells = study.records("groups")
    caption = f"Each group's share accepted with no attack and at {radius(study)}."
    return case_table("groups", caption, cells, [*_KEYS, "among", "group"], row)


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
    return case_table("theorem", caption, runs, _KEYS, row)
