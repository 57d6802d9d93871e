"""What an update study found, in plain sentences."""

from typing import Any

import pandas as pd

from steadfair.report.parts import StudyResult, bracket, number

_HOLD = (
    "hold estimates group membership from the inputs, which some jurisdictions restrict, and it "
    "keeps the old model in service. weighted does neither."
)
_KEEP = "Keep the old model: the update is no better in validation, so not worth making."
_FLAGS = {
    "constant": "gave every test row the same outcome",
    "unconverged": "did not converge",
    "approximate": "used Nyström features in place of the exact kernel",
}


def _gap(run: Any) -> str:
    if pd.isna(run.unfair_regression):
        return "undefined, since a group has no row that the old model got right"
    bounds = bracket(run.low, run.high)
    return f"{number(run.unfair_regression)} ({bounds}; chance level {number(run.chance)})"


def _harm(naive: Any, audit: dict[str, Any]) -> str:
    text = f"The gap between groups' flip rates is {_gap(naive)}"
    if pd.isna(naive.unfair_regression):
        return f"{text}."
    if naive.low == 0:
        return f"{text}: the interval reaches 0, so these rows do not show that one group is hurt."
    worst = max(audit["groups"], key=lambda group: group["flip_rate"])
    return f"{text}: the new mistakes fall most on the group {worst['name']}."


def _mitigation(runs: pd.DataFrame, chosen: Any, audit: dict[str, Any], metric: str) -> str:
    if chosen.method != "naive":
        change = audit["gap_over_naive"]
        text = (
            f"With {chosen.method}, {metric.replace('_', ' ')} is {number(getattr(chosen, metric))}"
            f" and the gap is {_gap(chosen)}"
        )
        if pd.isna(change["value"]) or pd.isna(chosen.unfair_regression):
            return f"{text}."
        if change["high"] < 0:
            return f"{text}, clearly narrower."
        if change["value"] < 0:
            return f"{text}: narrower, but within sampling error."
        return f"{text}: it helped in validation but not on the test rows."
    others = runs[~runs["method"].isin(["old", "naive"])]
    if others.empty:
        return "No mitigation was run."
    if not (others["validation_gap"] < chosen.validation_gap).any():
        return "No method helped in validation."
    return "Validation gave no clear reason to prefer a mitigation."


def _advice(study: StudyResult, dataset: str, chosen: Any, audit: dict, released: bool) -> str:
    file = f"{study.name}/{dataset}/final.skops" if released else chosen.model_file
    if audit["verdict"] is not None:
        verdict = f"Against the limit of {audit['max_gap']:g}, the verdict is: {audit['verdict']}."
        reasons = "" if audit["verdict"] == "pass" else " " + " ".join(audit["reasons"])
        if not chosen.worthwhile:
            return f"{_KEEP} The candidate is {file}. {verdict}{reasons}"
        if audit["verdict"] != "pass":
            return f"Validation prefers {chosen.method} ({file}). {verdict}{reasons}"
        return f"Use {chosen.method}, which validation prefers: {file}. {verdict}"
    if not chosen.worthwhile:
        return _KEEP
    return f"Use {chosen.method}, which validation prefers: {file}."


def sentences(study: StudyResult) -> list[str]:
    """For the first seed, whose model is the one named, with the mean over seeds beside it."""
    metric, found = study.config["metric"], []
    for (dataset, notion), every in study.runs.groupby(["dataset", "notion"], sort=False):
        runs = every[every["seed"] == study.first_seed]
        by_method = {run.method: run for run in runs.itertuples()}
        chosen = next(run for run in by_method.values() if run.preferred is True)
        details = next(each for each in study.details if each["dataset"] == dataset)
        audits = {each["method"]: each for each in details["audits"] if each["notion"] == notion}
        released = study.config["max_gap"] is not None and notion == study.config["notions"][0]
        old, naive = (number(getattr(by_method[method], metric)) for method in ("old", "naive"))
        parts = [
            f"On {details['test_rows']:,} test rows, the naive update "
            f"takes {metric.replace('_', ' ')} from {old} to {naive}.",
            _harm(by_method["naive"], audits["naive"]),
            _mitigation(runs, chosen, audits[chosen.method], metric),
        ]
        loss = audits[chosen.method]["accuracy_over_old"]
        if chosen.worthwhile and loss["high"] < 0:
            parts.append(f"Its plain accuracy is {number(-loss['value'])} below the old model's.")
        if study.seeds > 1:
            means = every.groupby("method", sort=False)["unfair_regression"].mean().drop("old")
            listed = ", ".join(f"{method} {number(gap)}" for method, gap in means.items())
            parts.append(
                f"That is seed {study.first_seed}; mean gaps over {study.seeds} seeds: {listed}."
            )
        advice = _advice(study, str(dataset), chosen, audits[chosen.method], released)
        found.append(f"On {dataset} (notion {notion}): {advice}\n{' '.join(parts)}")
    return found


def warnings(study: StudyResult) -> list[str]:
    runs, found = study.runs.assign(unconverged=~study.runs["converged"].astype(bool)), []
    for dataset, every in runs.groupby("dataset", sort=False):
        for column, what in _FLAGS.items():
            seeds = (
                every[every[column].astype(bool)].groupby("method", sort=False)["seed"].nunique()
            )
            if len(seeds):
                listed = ", ".join(
                    f"{name} ({n} of {study.seeds} seeds)" for name, n in seeds.items()
                )
                found.append(f"On {dataset}, these models {what}: {listed}.")
        naive = every[every["method"] == "naive"].drop_duplicates("seed")
        if gainless := int((naive["validation_gain"] <= 0).sum()):
            found.append(
                f"On {dataset}, the naive update did not beat the old model in validation in "
                f"{gainless} of {study.seeds} seeds."
            )
        if most := int(every["unconverged_candidates"].max()):
            found.append(f"On {dataset}, up to {most:,} candidates of a search did not converge.")
    return found + ([_HOLD] if "hold" in study.config["methods"] else [])
