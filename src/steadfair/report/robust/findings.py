"""What a robust study found, in plain sentences."""

from typing import Any

import pandas as pd

from steadfair.core.errors import listing
from steadfair.report.parts import StudyResult, number
from steadfair.report.robust.frames import gathered, radius


def preferred(runs: pd.DataFrame, max_gap: float) -> Any:
    """The best of the models that keep the bound under attack, or None. No test figure counts.

    Training accuracy flatters a flexible family, so each is docked what it lost in validation.
    """
    runs = runs.assign(expected=runs["train_robust_accuracy"] - runs["optimism"])
    useful = (runs["expected"] > runs["train_constant_accuracy"]) & ~runs["train_constant"]
    eligible = runs[useful & (runs["train_gap"] <= max_gap)]
    return max(eligible.itertuples(), key=lambda run: run.expected, default=None)


def _figures(run: Any) -> str:
    gap = f"a gap of {number(run.gap)} (95% interval {number(run.low)} to {number(run.high)})"
    if pd.isna(run.low):
        gap = "an undefined gap, since a group has no test rows to compare"
    return f"a robust accuracy of {number(run.robust_accuracy)} and {gap}"


def _baseline(run: Any) -> str:
    text = f"the {run.model} {run.method} model has {_figures(run)}"
    if run.low == 0:
        return f"{text}: the interval reaches 0, so these rows do not show that one group is hurt."
    return f"{text}."


def _advice(chosen: Any, files: dict[Any, str], max_gap: float) -> str:
    if chosen is None:
        return (
            f"No model both keeps its training gap within {max_gap:g} at that radius and beats "
            "giving everyone the same decision, so none is recommended."
        )
    if pd.isna(chosen.low):
        verdict = ""
    elif chosen.high <= max_gap:
        verdict = " The test rows confirm the bound."
    elif chosen.low > max_gap:
        verdict = " The test rows show that the bound does not carry over to new rows."
    else:
        verdict = " The test rows neither confirm the bound nor refute it."
    return (
        f"Use the {chosen.model} {chosen.method} model, the most accurate by training and "
        f"validation figures of those with a training gap within {max_gap:g}: "
        f"{files[chosen.model, chosen.method]}. It has {_figures(chosen)}; one decision for "
        f"everyone would score {number(chosen.constant_accuracy)}.{verdict}"
    )


def sentences(study: StudyResult) -> list[str]:
    """For the first seed, whose model is the one named, with the mean over seeds beside it."""
    found, max_gap = [], study.config["max_gap"]
    first = study.runs[study.runs["seed"] == study.first_seed]
    cases = gathered(study, "headlines").groupby(["dataset", "notion"], sort=False)
    for (dataset, notion), every in cases:
        runs = every[every["seed"] == study.first_seed]
        chosen = preferred(runs, max_gap)
        family = runs[runs["model"] == (chosen.model if chosen else runs["model"].iloc[0])]
        plain = next(family.sort_values("method", key=lambda names: names != "erm").itertuples())
        named = first[(first["dataset"] == dataset) & (first["notion"] == notion)]
        files = named.set_index(["model", "method"])["model_file"].to_dict()
        movable = next(each["movable"] for each in study.details if each["dataset"] == dataset)
        parts = [
            f"On {dataset} (notion {notion}, {plain.test_rows:,} test rows), with "
            f"{listing(movable, 5)} moved by up to {radius(study)}, {_baseline(plain)}",
            _advice(chosen, files, max_gap),
        ]
        if chosen and study.seeds > 1:
            same = every[(every["model"] == chosen.model) & (every["method"] == chosen.method)]
            parts.append(
                f"That is seed {study.first_seed}; the means over {study.seeds} seeds are "
                f"{number(same['robust_accuracy'].mean())} and {number(same['gap'].mean())}."
            )
        found.append(" ".join(parts))
    return found


def warnings(study: StudyResult) -> list[str]:
    runs, found = gathered(study, "headlines"), []
    flags = {
        "are constant: nearly every row gets the same decision": runs["constant"],
        "could not meet the bound on the training rows": ~runs["bound_met"],
        "met the bound in training but clearly exceed it on the test rows": (
            runs["bounded"]
            & runs["bound_met"]
            & (runs["train_rho"] == runs["rho"])
            & (runs["low"] > study.config["max_gap"])
        ),
        "have no interval for their gap, since a group has no test rows": runs["low"].isna(),
    }
    for what, flagged in flags.items():
        for (dataset, notion), some in runs[flagged].groupby(["dataset", "notion"], sort=False):
            seeds = some.groupby(["model", "method"], sort=False).size().items()
            listed = ", ".join(f"{' '.join(key)} ({n} of {study.seeds} seeds)" for key, n in seeds)
            found.append(f"On {dataset} (notion {notion}), these models {what}: {listed}.")
    return found
