"""The figures of a poison study: a pair for each data set and notion, with a panel an attack."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure as Drawing

from steadfair.report.parts import Figure, StudyResult, number
from steadfair.report.poison.frames import most_clean, percent
from steadfair.report.style import colour, marker, panels, shared_legend


def _by_attack(study: StudyResult, runs: pd.DataFrame) -> tuple[Drawing, dict[str, Any]]:
    attacks = runs.groupby("attack", sort=False)[["flipped_rows", "train_rows"]].mean()
    drawing, axes = panels(len(attacks), 2 if len(attacks) == 4 else 3)
    unattacked = "No attack" if study.config["trusted"] is None else "Labels as they are"
    for each, (attack, (flipped, rows)) in zip(axes, attacks.iterrows(), strict=True):
        each.set_title(f"{attack}: {flipped / rows:.0%} flipped" if flipped else unattacked)
        each.set_ylabel("Test accuracy")
    return drawing, dict(zip(attacks.index, axes, strict=True))


def _look(method: str) -> dict[str, Any]:
    return {"color": colour(method), "marker": marker(method), "label": method}


def _mean_curve(curves: pd.DataFrame) -> np.ndarray:
    """Gaps and accuracies at each weight. A seed whose curve ends early stays at its end."""
    lines = [np.array(each) for each in zip(curves["gap"], curves["accuracy"], strict=True)]
    places = np.arange(max(line.shape[1] for line in lines))
    return np.mean([line.take(places, axis=1, mode="clip") for line in lines], axis=0)


def _trade_off(study: StudyResult, name: str, runs: pd.DataFrame, curves: pd.DataFrame) -> Figure:
    drawing, axes = _by_attack(study, runs)
    means = runs.groupby(["attack", "method"], sort=False)[["gap", "accuracy"]].mean()
    for (attack, method), each in curves.groupby(["attack", "method"], sort=False):
        axes[attack].plot(*_mean_curve(each), color=colour(method), lw=1.2, alpha=0.8)
        axes[attack].plot(*means.loc[attack, method], **_look(method), ls="", ms=7, zorder=3)
    honest = curves[(curves["attack"] == "none") & curves["method"].isin(["mi", "kde"])]
    for attack, each in axes.items():
        if attack != "none" and len(honest):
            method = honest["method"].iloc[0]
            reference = _mean_curve(honest[honest["method"] == method])
            each.plot(*reference, color="0.5", ls=":", lw=1.8, label=f"{method}, no attack")
        each.axvline(study.config["max_gap"], color="black", ls="--", lw=0.8, label="bound")
        each.set_xlabel("Test gap")
        each.set_xlim(left=0)
    shared_legend(drawing)
    described = "; ".join(
        f"{attack}, {method}: accuracy {number(row['accuracy'])}, gap {number(row['gap'])}"
        for (attack, method), row in means.iterrows()
    )
    return Figure(
        f"trade-off-{name}",
        drawing,
        f"Accuracy against gap ({name}, {percent(runs['clean_share'].max())} clean). Upper left is "
        "better. A line follows a method across its fairness weights, and a mark is the model that "
        "it chose; both are means over seeds. Each panel has its own scale.",
        f"Accuracy against gap. {described}",
    )


def _clean_share(study: StudyResult, name: str, runs: pd.DataFrame) -> Figure:
    drawing, axes = _by_attack(study, runs)
    shares, methods = sorted(runs["clean_share"].unique()), list(runs["method"].unique())
    columns = ["accuracy", "accuracy_low", "accuracy_high"]
    means = runs.groupby(["attack", "method", "clean_share"])[columns].mean()
    aside = 0.08 * (np.arange(len(methods)) - (len(methods) - 1) / 2)
    for attack, each in axes.items():
        for method, offset in zip(methods, aside, strict=True):
            accuracy, low, high = means.loc[attack, method].to_numpy().T
            places = np.arange(len(shares)) + offset
            each.vlines(places, low, high, color=colour(method), lw=1)
            each.plot(places, accuracy, **_look(method), lw=1.2, ms=6)
        each.set_xticks(range(len(shares)), map(percent, shares))
        each.set(xlabel="Clean rows, as a share of the training rows")
        each.set_xlim(-0.4, len(shares) - 0.6)
    shared_legend(drawing)
    described = "; ".join(
        f"{attack}, {method}, {percent(share)} clean: {number(accuracy)}"
        for (attack, method, share), accuracy in means["accuracy"].items()
    )
    return Figure(
        f"clean-share-{name}",
        drawing,
        f"Accuracy against the size of the clean set ({name}). Bars are 95% intervals for one "
        "seed's test rows. A defence is of use where it stands above clean_only.",
        f"Accuracy against the share of clean rows. {described}",
    )


def every_figure(study: StudyResult) -> list[Figure]:
    curves, figures = most_clean(study.records("curves")).groupby(["dataset", "notion"]), []
    for key, runs in study.runs.groupby(["dataset", "notion"], sort=False):
        name = "-".join(key)
        figures.append(_trade_off(study, name, most_clean(runs), curves.get_group(key)))
        figures.append(_clean_share(study, name, runs))
    return figures
