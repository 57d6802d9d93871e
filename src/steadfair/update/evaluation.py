"""The one use of the test rows: each fitted model's audit, and the release decision."""

import json
from dataclasses import asdict

import numpy as np

from steadfair.core.store import Tree
from steadfair.data.dataset import Dataset
from steadfair.data.groups import Groups
from steadfair.data.splits import Split
from steadfair.metrics.intervals import rates
from steadfair.metrics.paired import paired_mean, paired_spread
from steadfair.update.audit import Audit, audit_update


def preferred(validated: dict[str, Tree], max_gap: float | None) -> str:
    """The method to use, from each method's validation figures alone. `naive` wins ties.

    With a limit: the best score among methods whose whole interval meets it. Without: `naive`,
    unless its gap is clearly above 0. Otherwise, the lowest gap. Only methods that improve on
    the old model count: a copy of it has no gap at all, and must not pass for that.
    """
    names = sorted(validated, key=lambda name: name != "naive")
    names = [name for name in names if validated[name]["worthwhile"]] or ["naive"]
    if max_gap is not None:
        if passing := [name for name in names if validated[name]["validation_high"] <= max_gap]:
            return max(passing, key=lambda name: validated[name]["validation_score"])
    elif names[0] == "naive" and not validated["naive"]["validation_low"] > 0:
        return "naive"
    return min(names, key=lambda name: np.nan_to_num(validated[name]["validation_gap"], nan=1.0))


def _figures(audit: Audit, truth: np.ndarray, accepted: np.ndarray) -> Tree:
    right = accepted == truth
    recalls = rates([right[truth].sum(), right[~truth].sum()], [truth.sum(), (~truth).sum()])
    flips = sum(group.negative_flips for group in audit.groups)
    gap = audit.unfair_regression
    return {
        "accuracy": float(right.mean()),
        "balanced_accuracy": float(recalls.mean()),
        "flip_rate": float(rates(flips, sum(group.old_correct for group in audit.groups))),
        "unfair_regression": gap.value,
        "low": gap.low,
        "high": gap.high,
        "chance": gap.chance,
        "positive_rate": float(accepted.mean()),
        "constant": bool(accepted.all() or not accepted.any()),
    }


def _verdict(document: Tree, about: Tree) -> str:
    """The audit covers labelled test rows, so what the whole table lacks is stated beside it."""
    table = {key: about[key] for key in ("rows", "rows_without_group", "rows_without_label")}
    table["groups"] = about["groups"]
    notes = list(document["notes"])
    if table["rows_without_group"] or table["rows_without_label"]:
        notes.append("Rows with no group or no label were left out; `table` counts them.")
    if not document["worthwhile"]:
        notes.append("In validation the update is no better than the old model: keep the old one.")
    whole = document | {"notes": notes, "table": table}
    return json.dumps(whole, indent=2, ensure_ascii=False) + "\n"


def evaluate(data: Dataset, split: Split, old: Tree, fit: Tree, max_gap: float | None) -> Tree:
    truth, before = data.y[split.test] > 0, old["test"]["accepted"]
    groups = Groups(data.groups[split.test], tuple(data.group_names))
    words = np.array([data.labels.unfavourable, data.labels.favourable], dtype=object)

    def audit(accepted: np.ndarray, notion: str) -> Audit:
        labels = (words[each.astype(int)] for each in (truth, before, accepted))
        return audit_update(
            *labels, sensitive_features=groups, notion=notion, favourable=words[1], max_gap=max_gap
        )

    rows, audits = [], []
    deliver: Tree = {}
    for notion in dict.fromkeys(run["notion"] for run in fit["runs"]):
        runs = {run["method"]: run for run in fit["runs"] if run["notion"] == notion}
        best = preferred({method: run["figures"] for method, run in runs.items()}, max_gap)
        rows.append(
            {"notion": notion, "method": "old"}
            | _figures(audit(before, notion), truth, before)
            | {key: old[key] for key in ("converged", "approximate")}
            | {"choice": json.dumps(old["params"]), "model_file": "old"}
        )
        naive_right = runs["naive"]["test"] == truth
        counted = (before == truth) & (truth | (notion == "dp"))
        for method, run in runs.items():
            result, right = audit(run["test"], notion), run["test"] == truth
            name = f"{notion}-{method}"
            rows.append(
                {"notion": notion, "method": method}
                | _figures(result, truth, run["test"])
                | run["figures"]
                | {"preferred": method == best}
                | ({} if max_gap is None else {"verdict": result.verdict})
                | {"model_file": name}
            )
            flips = ~right[counted], ~naive_right[counted], groups.codes[counted]
            paired = {
                "accuracy_over_old": paired_mean(right, before == truth),
                "accuracy_over_naive": paired_mean(right, naive_right),
                "gap_over_naive": paired_spread(*flips, len(groups.names)),
            }
            document = result.to_dict() | {
                "method": method,
                "worthwhile": run["figures"]["worthwhile"],
            }
            audits.append(document | {key: asdict(each) for key, each in paired.items()})
            if max_gap is not None and method == best and not deliver:
                verdict = _verdict(document, data.about)
                deliver = {"final.skops": {"model": name}, "verdict.json": verdict}
    sizes = {"old_rows": old["rows"], "train_rows": len(split.train), "test_rows": len(split.test)}
    return {"runs": rows, "details": sizes | {"audits": audits}, "deliver": deliver}
