"""The figures of a robust study."""

from collections.abc import Iterator
from typing import Any

import pandas as pd
from matplotlib.figure import Figure as Drawing

from steadfair.report.parts import Figure, StudyResult, number
from steadfair.report.robust.frames import CASE, radius
from steadfair.report.style import colour, marker, panels, shared_legend

_RULE: dict[str, Any] = {"color": "black", "ls": "--", "lw": 1}


def _panels(runs: pd.DataFrame) -> tuple[Drawing, Iterator[tuple[Any, pd.DataFrame]]]:
    cases = runs.groupby(CASE, sort=False)
    families = runs["model"].nunique()
    drawing, axes = panels(len(cases), columns=max(2, families))
    for each, (key, _) in zip(axes, cases, strict=True):
        each.set_title(", ".join(key))
    return drawing, zip(axes, (part for _, part in cases), strict=True)


def _curve(axes: Any, runs: pd.DataFrame, x: str, y: str, method: str, label: str) -> None:
    """The mean over seeds, in a band from the lowest seed to the highest."""
    line = runs.groupby(x)[y].agg(["mean", "min", "max"])
    axes.plot(line.index, line["mean"], marker=marker(method), color=colour(method), label=label)
    axes.fill_between(line.index, line["min"], line["max"], color=colour(method), alpha=0.18, lw=0)


def _across_radii(
    study: StudyResult, column: str, words: str, certified: str, levels: pd.Series, rule: str
) -> Drawing:
    """`levels` places each data set's dashed rule."""
    drawing, cases = _panels(study.runs)
    for axes, runs in cases:
        for method, some in runs.groupby("method", sort=False):
            _curve(axes, some, "rho", column, str(method), str(method))
            bound = some.groupby("rho")[certified].mean()
            axes.plot(bound.index, bound, ":", color=colour(str(method)), lw=1)
        dataset = runs["dataset"].iloc[0]
        axes.plot([], [], ":", color="0.3", lw=1, label="certified")
        axes.axhline(levels[dataset], **_RULE, label=rule)
        axes.set(xlabel="Attack radius ρ (standard deviations)", ylabel=words)
        # Certificates can be empty at large radii, so the attacked figures set the scale.
        shown = [
            *study.runs.loc[study.runs["dataset"] == dataset, column].dropna(),
            levels[dataset],
        ]
        axes.set_ylim(min(shown) - 0.02 if column != "gap" else 0, max(shown) + 0.02)
    shared_legend(drawing)
    return drawing


def _described(study: StudyResult, columns: dict[str, str]) -> str:
    by_method = study.records("headlines").groupby([*CASE, "method"], sort=False)
    return f"At {radius(study)}: " + "; ".join(
        f"{' '.join(key)}: " + ", ".join(f"{columns[c]} {number(row[c])}" for c in columns)
        for key, row in by_method[list(columns)].mean().iterrows()
    )


def accuracy(study: StudyResult) -> Figure:
    levels = study.records("headlines").groupby("dataset")["constant_accuracy"].mean()
    drawing = _across_radii(
        study,
        "robust_accuracy",
        "Robust accuracy",
        "certified_accuracy",
        levels,
        "one decision for all",
    )
    return Figure(
        "accuracy",
        drawing,
        "Robust accuracy on the test rows as the attacker's reach grows. Bands span the seeds; "
        "dotted lines are certified floors.",
        "Robust accuracy against the radius. " + _described(study, {"robust_accuracy": "accuracy"}),
    )


def gap(study: StudyResult) -> Figure:
    levels = pd.Series(study.config["max_gap"], index=study.config["datasets"])
    drawing = _across_radii(
        study, "gap", "Gap in robust acceptance", "certified_gap", levels, "bound"
    )
    return Figure(
        "gap",
        drawing,
        "The gap on the test rows as the radius grows. Bands span the seeds; dotted lines "
        "are certified ceilings. A gap also closes when nobody stays accepted.",
        "The gap against the radius. " + _described(study, {"gap": "gap"}),
    )


def trade_off(study: StudyResult) -> Figure:
    headlines = study.records("headlines")
    drawing, cases = _panels(headlines)
    for axes, runs in cases:
        for method, some in runs.groupby("method", sort=False):
            look = {"marker": marker(str(method)), "color": colour(str(method)), "ls": ""}
            axes.plot(some["gap"], some["robust_accuracy"], **look, ms=4, alpha=0.4)
            axes.plot(
                some["gap"].mean(), some["robust_accuracy"].mean(), **look, ms=9, label=method
            )
        axes.axvline(study.config["max_gap"], **_RULE, label="bound")
        axes.set(xlabel=f"Gap at {radius(study)}", ylabel=f"Robust accuracy at {radius(study)}")
        peers = headlines[headlines["dataset"] == runs["dataset"].iloc[0]]
        widest = max([study.config["max_gap"], *peers["gap"].dropna()])
        axes.locator_params(nbins=5)
        axes.set_xlim(0, 0.005 + 1.08 * widest)
        axes.set_ylim(peers["robust_accuracy"].min() - 0.01, peers["robust_accuracy"].max() + 0.01)
    shared_legend(drawing)
    return Figure(
        "trade-off",
        drawing,
        "Robust accuracy against the gap on the test rows. Upper left is better. Large marks are "
        "means; small marks are seeds.",
        "Robust accuracy against the gap. "
        + _described(study, {"robust_accuracy": "accuracy", "gap": "gap"}),
    )


def generalisation(study: StudyResult) -> list[Figure]:
    """Drawn when the study trains on one table at three or more sizes."""
    runs = study.runs.query("rho == train_rho").copy()
    tables = {
        tuple(str(study.datasets[name][key]) for key in ("sha256", "target", "sensitive", "groups"))
        for name in study.config["datasets"]
    }
    if len(tables) > 1 or runs.groupby("dataset")["train_rows"].first().nunique() < 3:
        return []
    runs["train_rows"] = runs.groupby("dataset")["train_rows"].transform("first")
    runs["loss"] = (runs["train_robust_accuracy"] - runs["robust_accuracy"]).abs()
    runs["gap"] = (runs["train_gap"] - runs["gap"]).abs()
    cases, sizes = runs.groupby(["notion", "model"], sort=False), runs["train_rows"].unique()
    drawing, axes = panels(2 * len(cases))
    for place, (key, part) in enumerate(cases):
        for each, column in zip(axes[2 * place :], ("loss", "gap"), strict=False):
            for method, some in part.groupby("method", sort=False):
                _curve(each, some, "train_rows", column, str(method), str(method))
            each.set(title=", ".join(key), xscale="log", xlabel="Training rows")
            each.set_xticks(sizes, [f"{size:,}" for size in sizes])
            each.minorticks_off()
            each.set(ylabel=f"|test − training| {column}", ylim=(0, None))
    shared_legend(drawing)
    means = runs.groupby("train_rows")[["loss", "gap"]].mean().iterrows()
    return [
        Figure(
            "generalisation",
            drawing,
            "How far the test rows' robust error (loss) and gap lie from the training rows', at "
            "each model's training radius, as the training rows grow. Bands span the seeds.",
            "Differences between test and training figures. "
            + "; ".join(f"{n} rows: loss {number(r.loss)}, gap {number(r.gap)}" for n, r in means),
        )
    ]
