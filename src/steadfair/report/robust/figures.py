"""The figures of a robust study."""

from collections.abc import Callable, Iterator
from itertools import cycle
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure as Drawing

from steadfair.report.numbers import number
from steadfair.report.parts import Figure
from steadfair.report.style import colour, marker, panels, shared_legend
from steadfair.robust.config import RobustStudy
from steadfair.robust.methods import METHODS, OWN
from steadfair.study.result import Tables

_CASE = ["dataset", "notion", "model"]
_RULE: dict[str, Any] = {"color": "black", "ls": "--", "lw": 1}
# For the user's models: colours that no method has.
_OWN_LOOKS = (("0.15", "X"), ("#009E73", "^"), ("#CC79A7", "P"), ("0.55", "*"))
_ENDS = {"gap": ("low", "high"), "robust_accuracy": ("robust_accuracy_low", "robust_accuracy_high")}


def _panels(runs: pd.DataFrame) -> tuple[Drawing, list[tuple[Any, pd.DataFrame]]]:
    """A panel for each of our families. The user's models stand in each, under their names."""
    own = runs[runs["method"] == OWN].assign(method=lambda rows: rows["model"])
    cases = list(runs[runs["method"] != OWN].groupby(_CASE, sort=False))
    families = len({key[2] for key, _ in cases})
    drawing, axes = panels(len(cases), columns=3 if families == 3 else 2)
    parts = []
    for each, (key, part) in zip(axes, cases, strict=True):
        each.set_title(", ".join(key))
        parts.append(pd.concat([part, own[(own["dataset"] == key[0]) & (own["notion"] == key[1])]]))
    return drawing, list(zip(axes, parts, strict=True))


def _points(runs: pd.DataFrame, by: str, column: str) -> tuple[pd.Series, np.ndarray]:
    """Means, and how far their bars reach: one seed's interval, or the range over several."""
    cases = runs.groupby(by)
    mean, low, high = cases[column].mean(), cases[column].min(), cases[column].max()
    if runs["seed"].nunique() == 1 and column in _ENDS:
        low, high = (cases[end].mean() for end in _ENDS[column])
    return mean, np.array([mean - low, high - mean]).clip(0)


def _bars(tables: Tables) -> str:
    return "Bars span the seeds." if tables.seeds > 1 else "Bars are 95% intervals."


def _by_method(runs: pd.DataFrame) -> Iterator[tuple[pd.DataFrame, dict[str, Any]]]:
    """Each method's rows, and how to draw them."""
    spare = cycle(_OWN_LOOKS)
    for name, some in runs.groupby("method", sort=False):
        shade, mark = (colour(name), marker(name)) if name in METHODS else next(spare)
        bars = {"elinewidth": 0.8, "capsize": 2, "capthick": 0.8}
        yield some, {"marker": mark, "color": shade, "label": name, **bars}


def _curves(axes: Any, runs: pd.DataFrame, x: str, y: str) -> None:
    """The methods stand a little apart, or their bars would hide each other."""
    step, middle = 0.006 * np.ptp(runs[x]) * (x == "rho"), (runs["method"].nunique() - 1) / 2
    for at, (some, look) in enumerate(_by_method(runs)):
        mean, reach = _points(some, x, y)
        axes.errorbar(mean.index + step * (at - middle), mean, reach, **look)


def _across_radii(
    study: RobustStudy, tables: Tables, column: str, words: str, levels: pd.Series, rule: str
) -> Drawing:
    """`levels` places each data set's dashed rule."""
    drawing, cases = _panels(tables.runs)
    certified = "certified_" + column.removeprefix("robust_")
    unit = "multiples of the budgets" if study.budgets else "standard deviations"
    for axes, runs in cases:
        _curves(axes, runs, "rho", column)
        for some, look in _by_method(runs):
            if not np.allclose(some[certified], some[column], equal_nan=True):
                bound = some.groupby("rho")[certified].mean()
                axes.plot(bound.index, bound, ":", color=look["color"], lw=1)
                axes.plot([], [], ":", color="0.3", lw=1, label="certified")
        dataset = runs["dataset"].iloc[0]
        axes.axhline(levels[dataset], **_RULE, label=rule)
        axes.set(xlabel=f"Attack radius ρ ({unit})", ylabel=words)
        # Certificates can be empty at large radii, so the attacked figures set the scale.
        peers = tables.where(dataset=dataset).runs
        ends = peers[[column] if tables.seeds > 1 else list(_ENDS[column])]
        shown = np.append(ends.to_numpy(float), levels[dataset])
        axes.set_ylim(np.nanmin(shown) - 0.02 if column != "gap" else 0, np.nanmax(shown) + 0.02)
    shared_legend(drawing)
    return drawing


def _described(study: RobustStudy, tables: Tables, columns: dict[str, str]) -> str:
    by_method = tables.more["headlines"].groupby([*_CASE, "method"], sort=False)
    return f"At ρ = {study.train_rho:g}: " + "; ".join(
        f"{' '.join(key)}: " + ", ".join(f"{columns[c]} {number(row[c])}" for c in columns)
        for key, row in by_method[list(columns)].mean().iterrows()
    )


def _accuracy(study: RobustStudy, tables: Tables) -> Figure:
    levels = tables.more["headlines"].groupby("dataset")["constant_accuracy"].mean()
    words = "Robust accuracy"
    return Figure(
        "accuracy",
        _across_radii(study, tables, "robust_accuracy", words, levels, "one decision for all"),
        f"{words} on the test rows as the attacker's reach grows. {_bars(tables)}",
        f"{words} against the radius. "
        + _described(study, tables, {"robust_accuracy": "accuracy"}),
    )


def _gap(study: RobustStudy, tables: Tables) -> Figure:
    levels = pd.Series(study.max_gap, index=study.datasets)
    return Figure(
        "gap",
        _across_radii(study, tables, "gap", "Gap in robust acceptance", levels, "bound"),
        f"The gap on the test rows as the radius grows. {_bars(tables)} A gap also closes when "
        "nobody stays accepted.",
        "The gap against the radius. " + _described(study, tables, {"gap": "gap"}),
    )


def _trade_off(study: RobustStudy, tables: Tables) -> Figure:
    drawing, cases = _panels(tables.more["headlines"])
    first: dict[str, Any] = {}
    for axes, runs in cases:
        for some, look in _by_method(runs):
            (x, across), (y, along) = (_points(some, "rho", column) for column in _ENDS)
            axes.errorbar(x, y, along, across, **look, ms=7, ls="")
        axes.axvline(study.max_gap, **_RULE, label="bound")
        axes.set(
            xlabel=f"Gap at ρ = {study.train_rho:g}",
            ylabel=f"Robust accuracy at ρ = {study.train_rho:g}",
        )
        axes.locator_params(nbins=5)
        if (peer := first.setdefault(runs["dataset"].iloc[0], axes)) is not axes:
            axes.sharex(peer)
            axes.sharey(peer)
    for axes in first.values():
        axes.autoscale()
        axes.set_xlim(left=0)
    shared_legend(drawing)
    return Figure(
        "trade-off",
        drawing,
        f"Robust accuracy against the gap on the test rows. Upper left is better. {_bars(tables)}",
        "Robust accuracy against the gap. "
        + _described(study, tables, {"robust_accuracy": "accuracy", "gap": "gap"}),
    )


def _generalisation(study: RobustStudy, tables: Tables) -> Figure:
    runs = tables.more["trained"].assign(
        train_rows=lambda rows: rows.groupby("dataset")["train_rows"].transform("first"),
        error=lambda rows: (rows["train_robust_accuracy"] - rows["robust_accuracy"]).abs(),
        spread=lambda rows: (rows["train_gap"] - rows["gap"]).abs(),
    )
    cases, sizes = runs.groupby(["notion", "model"], sort=False), runs["train_rows"].unique()
    drawing, axes = panels(2 * len(cases))
    for place, (key, part) in enumerate(cases):
        for each, column, words in zip(
            axes[2 * place :], ("error", "spread"), ("loss", "gap"), strict=False
        ):
            for _, same in part.groupby("table"):
                _curves(each, same, "train_rows", column)
            each.set(title=", ".join(key), xscale="log", xlabel="Training rows")
            each.set_xticks(sizes, [f"{size:,.0f}" for size in sizes])
            each.minorticks_off()
            each.set(ylabel=f"|test − training| {words}", ylim=(0, None))
    shared_legend(drawing)
    means = runs.groupby("train_rows")[["error", "spread"]].mean().iterrows()
    return Figure(
        "generalisation",
        drawing,
        "How far the test rows' robust error (loss) and gap lie from the training rows', at each "
        "model's training radius, by the training rows. Lines join data sets from one table, "
        "and bars span the seeds.",
        "Differences between test and training figures. "
        + "; ".join(f"{n} rows: loss {number(r.error)}, gap {number(r.spread)}" for n, r in means),
    )


FIGURES: dict[str, Callable[[RobustStudy, Tables], Figure]] = {
    "accuracy": _accuracy,
    "gap": _gap,
    "trade-off": _trade_off,
    "generalisation": _generalisation,
}
