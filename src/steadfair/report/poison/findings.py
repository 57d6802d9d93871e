"""What a poison study found, in plain sentences."""

from collections.abc import Iterator
from typing import Any

import pandas as pd

from steadfair.poison.methods import METHODS
from steadfair.report.parts import StudyResult, bracket, number
from steadfair.report.poison.frames import CASE, most_clean, percent

_CHANGE = ["accuracy.value", "accuracy.low", "accuracy.high"]
_CAUTIONS = {
    "missed": "the bound on the training gap was not met by",
    "constant": "these models are constant, giving nearly every row the same decision:",
    "unfair": "the test gap is clearly above the bound for",
    "doubted": "the clean rows did not fully bear out the repaired labels, so the tampering may "
    "have another form than the one modelled by",
}


def _over_clean_only(study: StudyResult) -> pd.DataFrame:
    """Each defence's gain in accuracy over `clean_only`, as a mean over seeds."""
    paired = study.records("paired").reindex(columns=[*CASE, "method", "baseline", *_CHANGE])
    paired = paired[paired["baseline"] == "clean_only"].dropna()
    return paired.groupby([*CASE, "method"], sort=False, as_index=False)[_CHANGE].mean()


def _damage(runs: pd.DataFrame) -> tuple[str, str]:
    """The attack that hurts most, and what it does to the least defended fair method."""
    means = runs.groupby(["method", "attack"], sort=False)["accuracy"].mean()
    method = min(runs["method"].unique(), key=lambda name: name == "plain")
    attacked = means[method].drop("none", errors="ignore")
    if attacked.empty:
        return "none", f"with no attack, {method} has an accuracy of {number(means[method].min())}."
    attack, after = str(attacked.idxmin()), number(attacked.min())
    worst = f"the worst attack, {attack}," if len(attacked) > 1 else f"the attack {attack}"
    if "none" not in means[method]:
        return attack, f"{worst} leaves {method} with an accuracy of {after}."
    before = number(means[method, "none"])
    return attack, f"{worst} takes {method}'s accuracy from {before} to {after}."


def _defence(runs: pd.DataFrame, gains: pd.DataFrame) -> str:
    """`runs` and `gains` are for one attack and one clean set."""
    if gains.empty:
        return "No defence could be compared with clean_only."
    accuracy = runs.groupby("method")["accuracy"].mean()
    listed = " and ".join(
        f"{method} {number(accuracy[method])} ({number(value, signed=True)}, "
        f"{bracket(low, high, True)})"
        for method, value, low, high in gains[["method", *_CHANGE]].to_numpy()
    )
    verdict = "no defence beat clean_only"
    if clear := " and ".join(gains.loc[gains["accuracy.low"] > 0, "method"]):
        verdict = f"{clear} clearly beat clean_only"
    elif (gains["accuracy.value"] > 0).any():
        verdict = "no defence beat clean_only by more than sampling error"
    return (
        f"With {runs['clean_rows'].mean():,.0f} clean rows, clean_only scores "
        f"{number(accuracy['clean_only'])}, {listed}: {verdict}."
    )


def _suspects(study: StudyResult, dataset: str, run: Any) -> str:
    details = next(each for each in study.details if each["dataset"] == dataset)
    return (
        f"repair finds {details['suspects']:,} of {run.train_rows:,} untrusted training labels "
        f"more likely wrong than right; {study.name}/{dataset}/suspects.csv ranks them all."
    )


def _gap(run: Any, max_gap: float) -> str:
    if pd.isna(run.gap):
        return "its gap is undefined, since a group has no test rows to compare"
    side = "lies above" if run.low > max_gap else "lies within" if run.high <= max_gap else "spans"
    reading = f"{side} the bound of {max_gap:g}"
    if run.low == 0:
        reading += " and reaches 0: these rows do not show that one group is favoured"
    return f"its gap {number(run.gap)} ({bracket(run.low, run.high)}, which {reading})"


def _advice(study: StudyResult, chosen: pd.DataFrame, file: str) -> str:
    """`chosen` holds the preferred method's runs for the first seed, the one in `file` first."""
    run, max_gap = next(chosen.itertuples()), study.config["max_gap"]
    made = [f"seed {study.first_seed}"] * (study.seeds > 1)
    if study.config["trusted"] is None:
        made.append("trained with no attack" if run.attack == "none" else f"under {run.attack}")
    place = f"{file} ({', '.join(made)})" if made else file
    across = " across the attacks" if len(chosen) > 1 else ""
    advice = f"Use {run.method}, which validation on the clean rows prefers{across}: {place}."
    if chosen["constant"].any() or not chosen["bound_met"].all():
        advice = (
            f"No method kept its training gap within {max_gap:g}{across} without being constant. "
            f"Validation prefers {run.method}: {place}."
        )
    accuracy = "unknown, since no test row is trusted,"
    if not pd.isna(run.accuracy):
        accuracy = f"{number(run.accuracy)} ({bracket(run.accuracy_low, run.accuracy_high)})"
    return f"{advice}\nIts test accuracy is {accuracy} and {_gap(run, max_gap)}."


def sentences(study: StudyResult) -> list[str]:
    """For the largest clean set. Comparisons are means over seeds; the file is the first seed's."""
    gains, found = most_clean(_over_clean_only(study)), []
    cases = most_clean(study.runs).groupby(["dataset", "notion"], sort=False)
    for (dataset, notion), runs in cases:
        chosen = runs[runs["preferred"] & (runs["seed"] == study.first_seed)]
        chosen = chosen.sort_values("attack", key=lambda names: names != "none", kind="stable")
        details = next(each for each in study.details if each["dataset"] == dataset)
        scope, file = f"{details['test_rows']:,} test rows", chosen["model_file"].iloc[0]
        if study.config["trusted"] is None:
            attack, opening = _damage(runs)
        else:
            attack, opening = "none", _suspects(study, str(dataset), chosen.iloc[0])
            scope += f", {details['known_rows']:,} of them trusted"
            if notion == study.config["notions"][0]:
                file = f"{study.name}/{dataset}/final.skops"
        scope += f", accuracies compared over {study.seeds} seeds" if study.seeds > 1 else ""
        here = (gains[["dataset", "notion", "attack"]] == [dataset, notion, attack]).all(axis=1)
        defence = _defence(runs[runs["attack"] == attack], gains[here])
        advice = _advice(study, chosen, file)
        found.append(f"On {dataset} (notion {notion}): {advice} On {scope}, {opening} {defence}")
    return found


def _beaten(study: StudyResult) -> Iterator[str]:
    gains = _over_clean_only(study)
    for (dataset, notion), each in gains.groupby(["dataset", "notion"], sort=False):
        behind = each[each["accuracy.value"] <= 0].groupby(["method", "clean_share"], sort=False)
        listed = "; ".join(
            f"{method} with {percent(share)} clean"
            + ("" if study.config["trusted"] else f" ({', '.join(rows['attack'])})")
            for (method, share), rows in behind
        )
        if listed:
            yield f"On {dataset} ({notion}), these did no better than clean_only: {listed}."


def warnings(study: StudyResult) -> list[str]:
    runs, found = study.runs, list(_beaten(study))
    fair = runs["method"].map(lambda name: METHODS[name].fair)
    runs = runs.assign(
        missed=fair & ~runs["bound_met"],
        unfair=fair & (runs["low"] > study.config["max_gap"]),
        doubted=runs["reliance"] < 1,
    )
    for dataset, every in runs.groupby("dataset", sort=False):
        for column, what in _CAUTIONS.items():
            counts = every.drop_duplicates("model_file").groupby("method", sort=False)[column]
            listed = [f"{name} ({n.sum()} of {len(n)} models)" for name, n in counts if n.any()]
            if listed:
                found.append(f"On {dataset}, {what} {', '.join(listed)}.")
    if set(study.config["notions"]) != {"dp"}:
        found.append(
            "Notions eo and eodds sort rows by their labels. In training those may be wrong "
            "(repair uses its repaired ones), so a training gap is no guide to the true gap."
        )
    return found
