"""The figures of an update study."""

from collections.abc import Iterator
from typing import Any

import pandas as pd
import seaborn as sns
from matplotlib.figure import Figure as Drawing

from steadfair.report.parts import Figure, StudyResult, number
from steadfair.report.style import colour, marker, panels, shared_legend


def _panels(study: StudyResult) -> tuple[Drawing, Iterator[tuple[Any, pd.DataFrame]]]:
    cases = study.runs.groupby(["dataset", "notion"], sort=False)
    drawing, axes = panels(len(cases))
    for each, ((dataset, notion), _) in zip(axes, cases, strict=True):
        each.set_title(f"{dataset}, {notion}")
    return drawing, zip(axes, (runs for _, runs in cases), strict=True)


def _described(study: StudyResult, columns: dict[str, str]) -> str:
    means = study.runs.groupby(["dataset", "notion", "method"], sort=False)[list(columns)].mean()
    return "; ".join(
        f"{' '.join(key)}: " + ", ".join(f"{columns[c]} {number(row[c])}" for c in columns)
        for key, row in means.iterrows()
    )


def gaps(study: StudyResult) -> Figure:
    drawing, cases = _panels(study)
    for axes, runs in cases:
        updates = runs[runs["method"] != "old"].groupby("method", sort=False)
        means = updates[["unfair_regression", "low", "high", "chance"]].mean()
        for place, (method, row) in enumerate(means.iterrows()):
            axes.plot([row["low"], row["high"]], [place, place], color=colour(method), lw=2)
            axes.plot(row["unfair_regression"], place, marker(method), color=colour(method), ms=8)
        places = range(len(means))
        axes.plot(means["chance"], places, "|", color="black", ms=16, mew=1.2, label="chance level")
        if (limit := study.config["max_gap"]) is not None:
            axes.axvline(limit, color="black", ls="--", lw=1, label="limit")
        axes.set_yticks(places, means.index)
        axes.set(xlabel="Gap in flip rates", ylabel="Method", ylim=(len(means) - 0.5, -0.5))
        axes.set_xlim(left=0)
    shared_legend(drawing)
    return Figure(
        "gaps",
        drawing,
        "Each method's gap on the test rows, with its 95% interval. Further left is fairer.",
        "Gaps with intervals. " + _described(study, {"unfair_regression": "gap"}),
    )


def trade_off(study: StudyResult) -> Figure:
    metric = study.config["metric"]
    words = metric.replace("_", " ")
    drawing, cases = _panels(study)
    for axes, runs in cases:
        old = runs[runs["method"] == "old"].set_index("seed")[metric]
        runs = runs[runs["method"] != "old"]
        runs = runs.assign(gain=runs[metric] - runs["seed"].map(old))
        means = runs.groupby("method", sort=False)[["gain", "unfair_regression"]].mean()
        look = {"x": "gain", "y": "unfair_regression", "hue": "method", "style": "method"} | {
            "palette": {method: colour(method) for method in means.index},
            "markers": {method: marker(method) for method in means.index},
        }
        for method in means.index:
            axes.plot(*means.loc[["naive", method]].to_numpy().T, color="0.65", lw=1, zorder=1)
        sns.scatterplot(runs, **look, s=16, alpha=0.4, legend=False, ax=axes)
        sns.scatterplot(means.reset_index(), **look, s=90, zorder=3, ax=axes)
        axes.axvline(0, color="0.4", lw=0.8)
        axes.set(xlabel=f"Gain in {words}", ylabel="Gap in flip rates")
        axes.set_ylim(bottom=0)
    shared_legend(drawing)
    return Figure(
        "trade-off",
        drawing,
        f"What each method keeps of the gain in {words} over the old model, against its gap. "
        "Lower right is better. "
        "Large marks are means, joined to the naive update's; small marks are seeds.",
        "Gain against gap. " + _described(study, {metric: words, "unfair_regression": "gap"}),
    )
