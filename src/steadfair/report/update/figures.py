"""The figures of an update study."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure as Drawing

from steadfair.report.numbers import number
from steadfair.report.parts import Figure
from steadfair.report.style import colour, marker, panels, shared_legend
from steadfair.study.result import Tables
from steadfair.update.config import UpdateStudy

_CASE = ["dataset", "notion"]


def _panels(frame: pd.DataFrame, keys: list[str]) -> tuple[Drawing, Iterator[tuple[Any, Any]]]:
    shown = [key for key in keys if key == "dataset" or frame[key].nunique() > 1]
    cases = list(frame.groupby(shown, sort=False))
    drawing, axes = panels(len(cases), sharex=frame["dataset"].nunique() == 1)
    for each, (case, _) in zip(axes, cases, strict=True):
        each.set_title(", ".join(map(str, case)))
    return drawing, zip(axes, (rows for _, rows in cases), strict=True)


def _described(frame: pd.DataFrame, columns: dict[str, str]) -> str:
    means = frame.groupby([*_CASE, "method"], sort=False)[list(columns)].mean()
    return "; ".join(
        f"{' '.join(key)}: " + ", ".join(f"{columns[c]} {number(row[c])}" for c in columns)
        for key, row in means.iterrows()
    )


def _reach(rows: pd.DataFrame, value: str, ends: str = "") -> tuple[float, np.ndarray]:
    """The mean, and how far one seed's interval or several seeds' range reaches on each side."""
    mean = rows[value].mean()
    low, high = (rows[f"{ends}low"], rows[f"{ends}high"]) if len(rows) == 1 else (rows[value],) * 2
    return mean, np.array([[mean - low.min()], [high.max() - mean]]).clip(0)


def _look(method: str) -> dict[str, Any]:
    return {"color": colour(method), "marker": marker(method), "ms": 8}


def _bars(tables: Tables) -> str:
    return "95% intervals" if tables.seeds == 1 else f"the range over {tables.seeds} seeds"


def _limit(axes: Any, study: UpdateStudy) -> None:
    if study.max_gap is not None:
        axes.axvline(study.max_gap, color="black", ls="--", lw=1, label="limit")


def _finish(drawing: Drawing) -> None:
    """Only when every panel is drawn: a limit on a shared axis stops it growing for the others."""
    for axes in drawing.axes:
        axes.set_xlim(left=0)
    shared_legend(drawing)


def gaps(study: UpdateStudy, tables: Tables) -> Figure:
    drawing, cases = _panels(tables.more["attributes"], [*_CASE, "attribute"])
    for axes, rows in cases:
        methods = rows.groupby("method", sort=False)
        for place, (method, own) in enumerate(methods):
            gap, reach = _reach(own, "value")
            axes.errorbar(gap, place, xerr=reach, elinewidth=2, **_look(method))
        chance = methods["chance"].mean()
        axes.plot(
            chance, range(len(chance)), "|", color="black", ms=16, mew=1.2, label="chance level"
        )
        _limit(axes, study)
        axes.set_yticks(range(len(chance)), chance.index)
        axes.set(xlabel="Flip gap", ylabel="Method", ylim=(len(chance) - 0.5, -0.5))
    _finish(drawing)
    return Figure(
        "gaps",
        drawing,
        f"Each method's flip gap on the test rows. Bars are {_bars(tables)}. Left is fairer.",
        "Flip gaps. " + _described(tables.runs, {"unfair_regression": "gap"}),
    )


def _gain_against_gap(axes: Any, study: UpdateStudy, gap: str) -> None:
    axes.axhline(0, color="0.4", lw=0.8)
    _limit(axes, study)
    axes.set(xlabel=gap, ylabel=study.gain_name)


def trade_off(study: UpdateStudy, tables: Tables) -> Figure:
    keys = [*_CASE, "seed", "method"]
    runs = tables.runs.merge(tables.pairs.drop_duplicates(keys), on=keys)
    drawing, cases = _panels(runs, _CASE)
    for axes, rows in cases:
        for method, own in rows.groupby("method", sort=False):
            gap, across = _reach(own, "unfair_regression")
            gain, upright = _reach(own, "gain_over_old.value", "gain_over_old.")
            axes.errorbar(
                gap, gain, upright, across, ls="", elinewidth=0.8, label=method, **_look(method)
            )
        _gain_against_gap(axes, study, "Flip gap")
    _finish(drawing)
    return Figure(
        "trade-off",
        drawing,
        "What each method gains over the old model on the test rows, against its flip gap. "
        f"Bars are {_bars(tables)}. Upper left is better.",
        "Gain against gap. "
        + _described(runs, {"gain_over_old.value": "gain", "unfair_regression": "gap"}),
    )


def steps(study: UpdateStudy, tables: Tables) -> Figure:
    first = tables.where(seed=tables.first_seed)
    runs = first.runs[first.runs["method"] != "old"]
    drawing, cases = _panels(runs, _CASE)
    for axes, rows in cases:
        for run in rows.itertuples():
            curve = first.where(dataset=run.dataset, notion=run.notion, method=run.method).curves
            if len(curve):
                axes.plot(curve["gap"], curve["gain"], color=colour(run.method), lw=1.2)
            axes.plot(
                run.validation_gap,
                run.validation_gain,
                ls="",
                label=run.method,
                **_look(run.method),
            )
        _gain_against_gap(axes, study, "Flip gap in validation")
    _finish(drawing)
    return Figure(
        "steps",
        drawing,
        f"What each step in the flip gap costs, in validation for seed {tables.first_seed}. Lines "
        "join each method's best candidates, and marks are those chosen.",
        "Validated gain against gap. "
        + _described(runs, {"validation_gain": "gain", "validation_gap": "gap"}),
    )


FIGURES = {"gaps": gaps, "trade-off": trade_off, "steps": steps}
