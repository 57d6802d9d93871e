"""The tables of an update study."""

import json
from typing import Any

import pandas as pd

from steadfair.report.parts import StudyResult, Table, interval, mean_and_spread, number

_KEYS = {"dataset": "Data set", "notion": "Notion", "method": "Method"}


def _by_method(frame: pd.DataFrame, *more: str) -> Any:
    return frame.groupby([*_KEYS, *more], sort=False)


def _named(key: tuple[str, ...]) -> dict[str, str]:
    return dict(zip([*_KEYS.values(), "Group"], key, strict=False))


def _mean_interval(rows: pd.DataFrame, value: str, prefix: str = "", signed: bool = False) -> str:
    means = rows[[value, f"{prefix}low", f"{prefix}high"]].astype(float).mean()
    return interval(*means, signed=signed)  # type: ignore[misc]


def _audits(study: StudyResult) -> list[dict[str, Any]]:
    return [
        {"dataset": details["dataset"]} | audit
        for details in study.details
        for audit in details["audits"]
    ]


def results(study: StudyResult) -> Table:
    rows = []
    for key, runs in _by_method(study.runs):
        row = _named(key) | {
            "Accuracy": mean_and_spread(runs["accuracy"]),
            "Balanced accuracy": mean_and_spread(runs["balanced_accuracy"]),
        }
        if key[2] != "old":
            undefined = int(runs["unfair_regression"].isna().sum())
            partly = f", undefined in {undefined}" if 0 < undefined < len(runs) else ""
            row |= {
                "Flip rate": number(runs["flip_rate"].mean()),
                "Gap (95% interval)": _mean_interval(runs, "unfair_regression") + partly,
                "Chance": number(runs["chance"].mean()),
            }
            if "verdict" in runs:
                row["Passes"] = f"{(runs['verdict'] == 'pass').sum()} of {len(runs)}"
        rows.append(row)
    caption = (
        f"Test figures, as means over {study.seeds} seeds." if study.seeds > 1 else "Test figures."
    )
    return Table("results", pd.DataFrame(rows).fillna(""), caption, labels=3)


def paired(study: StudyResult) -> Table:
    columns = {
        "accuracy_over_old": "Accuracy − old model's",
        "accuracy_over_naive": "Accuracy − naive's",
        "gap_over_naive": "Gap − naive's",
    }
    rows = [
        _named(key)
        | {
            title: _mean_interval(audits, f"{name}.value", f"{name}.", signed=True)
            for name, title in columns.items()
            if key[2] != "naive" or name == "accuracy_over_old"
        }
        for key, audits in _by_method(pd.json_normalize(_audits(study)))
    ]
    caption = "Paired differences on the same test rows, with 95% intervals."
    return Table("paired", pd.DataFrame(rows).fillna(""), caption, labels=3)


def groups(study: StudyResult) -> Table:
    frame = pd.json_normalize(_audits(study), "groups", list(_KEYS))
    rows = [
        _named(key)
        | {
            "Test rows": f"{each['rows'].mean():,.0f}",
            "Old model right": f"{each['old_correct'].mean():,.0f}",
            "Negative flips": f"{each['negative_flips'].mean():,.0f}",
            "Flip rate (95% interval)": _mean_interval(each, "flip_rate"),
        }
        for key, each in _by_method(frame, "name")
    ]
    return Table("groups", pd.DataFrame(rows), "Each group's level of harm.", labels=4)


def _short(value: Any) -> str:
    if isinstance(value, dict):
        return ", ".join(f"{key} {_short(each)}" for key, each in value.items())
    return f"{value:.3g}" if isinstance(value, float) else str(value)


def choices(study: StudyResult) -> Table:
    runs = study.runs[(study.runs["seed"] == study.first_seed) & (study.runs["method"] != "old")]
    rows = [
        _named((run.dataset, run.notion, run.method + (" (preferred)" if run.preferred else "")))
        | {
            "Choice": _short(json.loads(run.choice)),
            "Validated gain": number(run.validation_gain, signed=True),
            "Training gap": number(run.train_gap),
            "Validated gap": number(run.validation_gap),
            "Test gap": number(run.unfair_regression),
        }
        for run in runs.itertuples()
    ]
    caption = f"What validation chose for seed {study.first_seed}, and the gap on each kind of row."
    return Table("choices", pd.DataFrame(rows), caption, labels=4)
