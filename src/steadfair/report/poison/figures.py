"""The figures of a poison study, for each data set and notion, with a panel for each attack."""

from collections.abc import Iterator
from itertools import product
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure as Drawing

from steadfair.poison.config import PoisonStudy
from steadfair.report.numbers import number
from steadfair.report.parts import Figure
from steadfair.report.poison.frames import percent
from steadfair.report.style import colour, marker, panels, shared_legend
from steadfair.study.result import Tables

_ACCURACY, _GAP = ["accuracy", "accuracy_low", "accuracy_high"], ["gap", "low", "high"]


def _by_attack(study: PoisonStudy, runs: pd.DataFrame) -> tuple[Drawing, dict[str, Any]]:
    attacks = runs.groupby("attack", sort=False)[["flipped_rows", "train_rows"]].mean()
    drawing, axes = panels(len(attacks), 2 if len(attacks) == 4 else 3)
    unattacked = "No attack" if study.trusted is None else "Labels as they are"
    for each, (attack, (flipped, rows)) in zip(axes, attacks.iterrows(), strict=True):
        each.set_title(f"{attack}: {flipped / rows:.0%} flipped" if flipped else unattacked)
        each.set_ylabel("Test accuracy" if study.trusted is None else "Accuracy on trusted rows")
    return drawing, dict(zip(attacks.index, axes, strict=True))


def _look(method: Any) -> dict[str, Any]:
    return {"color": colour(method), "marker": marker(method), "label": method, "elinewidth": 0.9}


def _point(runs: pd.DataFrame, columns: list[str]) -> tuple[float, np.ndarray]:
    """A figure, and how far its bar reaches: one seed's interval, or the range over several."""
    ends = runs[columns].iloc[0] if len(runs) == 1 else runs[columns[0]].agg(["mean", "min", "max"])
    value, low, high = ends.to_numpy(float)
    return value, np.array([[value - low], [high - value]]).clip(0)


def _bars(tables: Tables) -> str:
    if tables.seeds == 1:
        return "Bars are 95% intervals."
    return f"Marks are means over {tables.seeds} seeds, and bars their range."


def _mean_curve(curves: pd.DataFrame) -> np.ndarray:
    """Gaps and accuracies at each weight. A seed whose curve ends early stays at its end."""
    wide = curves.pivot(index="place", columns="seed", values=["gap", "accuracy"]).ffill()
    return np.array([wide[figure].mean(axis=1) for figure in ("gap", "accuracy")])


def _trade_off(study: PoisonStudy, name: str, tables: Tables) -> Figure:
    (drawing, axes), described = _by_attack(study, tables.runs), []
    for (attack, method), runs in tables.runs.groupby(["attack", "method"], sort=False):
        (gap, across), (accuracy, up) = _point(runs, _GAP), _point(runs, _ACCURACY)
        panel, curves = axes[str(attack)], tables.where(attack=attack, method=method).curves
        panel.errorbar(gap, accuracy, up, across, **_look(method), ls="", ms=7, zorder=3)
        if len(curves):
            panel.plot(*_mean_curve(curves), color=colour(str(method)), lw=1.2, alpha=0.45)
        described.append(f"{attack}, {method}: accuracy {number(accuracy)}, gap {number(gap)}")
    for panel in axes.values():
        panel.axvline(study.max_gap, color="black", ls="--", lw=0.8, label="bound")
        panel.set_xlabel("Test acceptance gap")
        panel.set_xlim(left=0)
    shared_legend(drawing)
    lines = " A pale line follows a method across its fairness weights." * (len(tables.curves) > 0)
    scales = " Each panel has its own scale." * (len(axes) > 1)
    return Figure(
        f"trade-off-{name}",
        drawing,
        f"Accuracy against gap ({name}, {percent(tables.runs['clean_share'].max())} clean). Upper "
        f"left is better. {_bars(tables)}{lines}{scales}",
        f"Accuracy against gap. {'; '.join(described)}",
    )


def _clean_share(study: PoisonStudy, name: str, tables: Tables) -> Figure:
    (drawing, axes), described = _by_attack(study, tables.runs), []
    shares, methods = sorted(study.clean_shares or ()), study.every_method
    for (attack, panel), (place, method) in product(axes.items(), enumerate(methods)):
        runs = tables.where(attack=attack, method=method).runs.groupby("clean_share")
        accuracies, bars = zip(*(_point(each, _ACCURACY) for _, each in runs), strict=True)
        across = np.arange(len(shares)) + 0.08 * (place - (len(methods) - 1) / 2)
        panel.errorbar(across, accuracies, np.hstack(bars), **_look(method), lw=1.2, ms=6)
        described.append(f"{attack}, {method}: {', '.join(map(number, accuracies))}")
    for panel in axes.values():
        panel.set_xticks(range(len(shares)), map(percent, shares))
        panel.set(xlabel="Clean rows, as a share of the training rows")
        panel.set_xlim(-0.4, len(shares) - 0.6)
    shared_legend(drawing)
    return Figure(
        f"clean-share-{name}",
        drawing,
        f"Accuracy against the size of the clean set ({name}). {_bars(tables)}",
        f"Accuracy with {', '.join(map(percent, shares))} clean rows. {'; '.join(described)}",
    )


def every_figure(study: PoisonStudy, tables: Tables) -> Iterator[Figure]:
    for dataset, notion in product(study.datasets, study.notions):
        own, name = tables.where(dataset=dataset, notion=notion), f"{dataset}-{notion}"
        yield _trade_off(study, name, own.where(clean_share=own.runs["clean_share"].max()))
        if len(study.clean_shares or ()) > 1:
            yield _clean_share(study, name, own)
