"""What a robust study found, in plain sentences."""

from typing import Any

import pandas as pd

from steadfair.core.errors import listing
from steadfair.report.parts import StudyResult, bracket, number
from steadfair.report.robust.frames import matching, radius


def preferred(runs: pd.DataFrame, max_gap: float) -> Any:
    """The best of the models that keep the bound under attack, or None. No test figure counts.

    Training accuracy flatters a flexible family, so each is docked what it lost in validation.
    """
    runs = runs.assign(expected=runs["train_robust_accuracy"] - runs["optimism"])
    useful = (runs["expected"] > runs["train_constant_accuracy"]) & ~runs["train_constant"]
    eligible = runs[useful & (runs["train_gap"] <= max_gap)]
    return max(eligible.itertuples(), key=lambda run: run.expected, default=None)


def _figures(run: Any) -> str:
    gap = f"a gap of {number(run.gap)} ({bracket(run.low, run.high)})"
    if pd.isna(run.gap):
        gap = "an undefined gap (a group has no test rows to compare)"
    return f"{gap} and a robust accuracy of {number(run.robust_accuracy)}"


def _opening(study: StudyResult, reference: Any, chosen: Any) -> str:
    setting = (
        f"On {reference.dataset} (notion {reference.notion}), when inputs can shift by "
        f"{radius(study)},"
    )
    found = f"the {reference.model} {reference.method} model has {_figures(reference)}"
    if chosen is None:
        return (
            f"{setting} no method helped, so no model is recommended: none both keeps its training "
            f"gap within {study.config['max_gap']:g} and does better than a (nearly) constant "
            f"decision."
            f"\nFor comparison, {found}."
        )
    file = matching(study.runs, chosen, "model", "method")["model_file"].iloc[0]
    if chosen.method == "erm":
        return f"{setting} no method improves on ordinary training, so use {file}.\nThere, {found}."
    advice = f"{setting} use the {chosen.model} {chosen.method} model, {file}"
    if reference.method != "erm":
        return f"{advice}.\nIt has {_figures(chosen)}."
    return (
        f"{advice}.\nIt has {_figures(chosen)}, where ordinary training has {_figures(reference)}."
    )


def _who(study: StudyResult, run: Any) -> str:
    """Which group the reference model is hardest on."""
    if pd.isna(run.gap):
        return ""
    if run.low == 0:
        return (
            f"The interval for {run.method}'s gap reaches 0, so the test rows do not show that it "
            "is harder on one group."
        )
    cells = matching(study.records("groups"), run, "model", "method")
    strata = (part.sort_values("robustly_accepted") for _, part in cells.groupby("among"))
    widest = max(strata, key=lambda part: part["robustly_accepted"].diff().sum())
    least, most = widest.iloc[0], widest.iloc[-1]
    among = "" if least["among"] == "all" else f" among rows with the {least['among']} label"
    return (
        f"Under {run.method}, {least['robustly_accepted']:.1%} of group {least['group']!r} stay "
        f"accepted{among}, against {most['robustly_accepted']:.1%} of {most['group']!r}."
    )


def _gain(study: StudyResult, chosen: Any) -> str:
    """What the paired intervals show of the chosen model against ordinary training."""
    change = matching(study.records("changes"), chosen, "model", "method")
    change = change[change["baseline"] == "erm"].iloc[0]
    narrower, better = change["gap.high"] < 0, change["robust_accuracy.low"] > 0
    gap = "a narrower gap" if narrower else "a wider gap" if change["gap.low"] > 0 else ""
    worse = change["robust_accuracy.high"] < 0
    accuracy = "higher robust accuracy" if better else "lower robust accuracy" if worse else ""
    shown = " and ".join(filter(None, [gap, accuracy])) or "no clear difference"
    doubt = "" if narrower or better else ", so they do not show that the method helped"
    return f"Paired with erm, the {chosen.test_rows:,} test rows show {shown}{doubt}."


def _bound(chosen: Any, reference: Any, max_gap: float) -> str:
    text = f"Its training gap is {number(chosen.train_gap)}, within the bound of {max_gap:g}"
    if pd.isna(chosen.gap):
        return f"{text}."
    if chosen.high <= max_gap:
        verdict = "which the test rows confirm"
    elif chosen.low > max_gap:
        verdict = "but the test rows show that the bound does not carry over"
    else:
        verdict = "which the test rows neither confirm nor refute"
    zero = " Its test gap's interval reaches 0." * (
        chosen.low == 0 and chosen.method != reference.method
    )
    return f"{text}, {verdict}.{zero} With no attack its test gap is {number(chosen.plain_gap)}."


def _basis(study: StudyResult, chosen: Any, every: pd.DataFrame) -> str:
    text = f"It was chosen on seed {chosen.seed}'s training and validation figures"
    if study.seeds == 1:
        return f"{text}."
    same = every[(every["model"] == chosen.model) & (every["method"] == chosen.method)]
    gap, accuracy = same[["gap", "robust_accuracy"]].mean(skipna=False)
    return (
        f"{text}; over {study.seeds} seeds the method averages a gap of {number(gap)} and a robust "
        f"accuracy of {number(accuracy)}."
    )


def sentences(study: StudyResult) -> list[str]:
    """For the first seed, whose model is the one named."""
    found, max_gap = [], study.config["max_gap"]
    for _, every in study.records("headlines").groupby(["dataset", "notion"], sort=False):
        runs = every[every["seed"] == study.first_seed]
        chosen = preferred(runs, max_gap)
        family = runs[runs["model"] == (chosen.model if chosen else runs["model"].iloc[0])]
        ordinary = family[family["method"] == "erm"]
        reference = next(ordinary.itertuples(), chosen or next(family.itertuples()))
        parts = [_opening(study, reference, chosen), _who(study, reference)]
        if chosen and chosen.method != reference.method:
            parts.append(_gain(study, chosen))
        if chosen:
            parts += [_bound(chosen, reference, max_gap), _basis(study, chosen, every)]
        parts.append(
            f"The attacker moves {listing(reference.movable, 5)}, and one decision for everyone "
            f"would score {number(reference.constant_accuracy)}."
        )
        found.append(" ".join(filter(None, parts)))
    return found


def warnings(study: StudyResult) -> list[str]:
    runs, found = study.records("headlines"), []
    flags = {
        "are constant (nearly every row gets the same decision)": runs["constant"],
        "could not meet the bound on the training rows (loosen `max_gap`, or merge small groups)": (
            ~runs["bound_met"]
        ),
        "met the bound in training but clearly exceed it on the test rows": (
            runs["bounded"]
            & runs["bound_met"]
            & (
                runs["low"].where(runs["train_rho"] > 0, runs["plain_low"])
                > study.config["max_gap"]
            )
        ),
        "have an undefined test gap, since a group has no test rows to compare": runs["gap"].isna(),
    }
    for what, flagged in flags.items():
        for (dataset, notion), some in runs[flagged].groupby(["dataset", "notion"], sort=False):
            seeds = some.groupby(["model", "method"], sort=False).size().items()
            listed = ", ".join(f"{' '.join(key)} ({n} of {study.seeds} seeds)" for key, n in seeds)
            found.append(f"On {dataset} (notion {notion}), these models {what}: {listed}.")
    return found
