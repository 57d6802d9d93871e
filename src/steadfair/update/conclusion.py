"""An update study's answer for one data set: its first seed's model, for the first notion."""

from collections.abc import Iterator
from math import isnan
from typing import Any

from steadfair.metrics.cutoff import Accept
from steadfair.study.result import Declared, Measure, Tables, Verdict
from steadfair.update.config import UpdateStudy

_SHOWN_ATTRIBUTES = 3
_MOST_WORDS = 30
_SERVICE = {
    "hold": "It needs both models in service, and estimates group membership from the inputs, "
    "which some jurisdictions restrict.",
    "blend": "It needs both models in service.",
    "distil": "It is one model of boosted trees, and needs no other model and no group estimate.",
}
_FLAGS = {
    "constant": "gave nearly every test row the same outcome",
    "unconverged": "did not converge",
    "approximate": "used Nyström features in place of the exact kernel",
}


def _rows(table: Any, **values: object) -> list[Any]:
    rows = table.to_dict("records")
    return [row for row in rows if all(row[key] == value for key, value in values.items())]


def _verdict_on(
    checks: list[Any], names: tuple[str, ...], attribute: str | None = None
) -> Verdict | None:
    found = {
        c["verdict"] for c in checks if c["name"] in names and attribute in (None, c["attribute"])
    }
    order: tuple[Verdict, ...] = ("fail", "inconclusive", "pass")
    return next((each for each in order if each in found), None)


def _measures(study: UpdateStudy, case: Tables, method: str, baseline: str) -> Iterator[Measure]:
    checks = _rows(case.more["checks"], method=method)
    attributes = _rows(case.more["attributes"], method=method)
    before = {
        row["attribute"]: row["value"] for row in _rows(case.more["attributes"], method=baseline)
    }
    for row in sorted(attributes, key=lambda row: -row["high"])[:_SHOWN_ATTRIBUTES]:
        name, verdict = row["attribute"], _verdict_on(checks, ("gap",), row["attribute"])
        figures = before.get(name, 0.0), row["value"], row["low"], row["high"]
        yield Measure(f"Flip gap by {name}", *figures, study.max_gap, "lower", verdict)
    if study.max_flip_rate is not None:
        ours, theirs = (
            max(
                _rows(case.groups, method=each),
                key=lambda row: row["high"],
                default={"flip_rate": 0.0},
            )
            for each in (method, baseline)
        )
        figures = theirs["flip_rate"], ours["flip_rate"], ours["low"], ours["high"]
        verdict = _verdict_on(checks, ("flip_rate",))
        yield Measure("Highest flip rate", *figures, study.max_flip_rate, "lower", verdict)

    (run,), (base,) = (_rows(case.runs, method=each) for each in (method, baseline))
    figures = base["ratio"], run["ratio"], run["ratio_low"], run["ratio_high"]
    verdict = _verdict_on(checks, ("ratio", "ratio_drop"))
    yield Measure("Acceptance ratio", *figures, study.min_ratio, "higher", verdict)

    gain = "gain_over_old"
    pair, theirs = _rows(case.pairs, method=method)[0], _rows(case.pairs, method=baseline)
    figures = (
        theirs[0][f"{gain}.value"] if theirs else 0.0,
        *(pair[f"{gain}.{e}"] for e in ("value", "low", "high")),
    )
    name = "Cost saved" if study.cost_ratio else f"Gain in {study.goal.metric.title}"
    yield Measure(name, *figures, None, "higher", _verdict_on(checks, ("no_worse", "worthwhile")))


def _harm(naive: Any) -> str:
    if isnan(naive["value"]):
        return "The naive update's flip gap is undefined: a group has no row that counts."
    if not naive["higher"]:
        return "These rows do not show that the naive update's mistakes fall on one group."
    return f"The naive update's mistakes fall more on {naive['higher']} than on {naive['lower']}."


def _effect(case: Tables, method: str, attribute: str) -> str:
    (change,) = _rows(case.pairs, method=method, attribute=attribute)
    if method == "naive" or isnan(change["gap_over_naive.value"]):
        return ""
    if change["gap_over_naive.high"] < 0:
        return f" {method} clearly narrows the gap."
    if change["gap_over_naive.value"] < 0:
        return f" {method} narrows the gap, within sampling error."
    return f" {method} does not narrow the gap on the test rows."


def _reason(check: Any, several: bool) -> str:
    return f"By {check['attribute']}: " * bool(several and check["attribute"]) + check["reason"]


def _finding(study: UpdateStudy, case: Tables, run: Any) -> str:
    naive = _rows(case.more["attributes"], method="naive")
    failed = _rows(case.more["checks"], method=run["method"], verdict=run.get("verdict"))
    if not run["worthwhile"] and run.get("verdict") != "fail":
        return f"Keep the old model: in validation no update beats it in {study.goal.metric.title}."
    if run.get("verdict") in ("fail", "inconclusive"):
        text = "Keep the old model. " * (not run["worthwhile"]) + _reason(failed[0], len(naive) > 1)
        while len(text.split()) > _MOST_WORDS and ". " in text:
            text = text.rpartition(". ")[0] + "."
        return text
    clearest = max(naive, key=lambda row: (not isnan(row["low"]), row["low"], row["value"]))
    by = f"By {clearest['attribute']}: " * (len(naive) > 1)
    return by + _harm(clearest) + _effect(case, run["method"], clearest["attribute"])


def _service(study: UpdateStudy, case: Tables, run: Any) -> Iterator[str]:
    if run["method"] in _SERVICE:
        yield _SERVICE[run["method"]]
    (old,) = _rows(case.runs, method="old")
    for name, side, row in ("old model", study.old, old), ("candidate", study.new, run):
        if isinstance(row.get("cutoff"), str):
            share = f" ({side.accept.in_words()})" if side.accept and side.accept.is_share else ""
            yield f"The {name} accepts {Accept.parse(row['cutoff']).in_words()}{share}."
    if run["holds_rows"]:
        yield "Its file holds training rows, so keep it as private as the table."


def _cautions(study: UpdateStudy, tables: Tables, case: Tables, run: Any) -> Iterator[str]:
    several = len(_rows(case.more["attributes"], method="naive")) > 1
    for check in _rows(case.more["checks"], method=run["method"]):
        if check["verdict"] != "pass":
            yield _reason(check, several)
    yield from (row["note"] for row in _rows(case.more["notes"], method=run["method"]))
    for row in _rows(case.runs, method="distil"):
        if row["misses_rule"]:
            yield (
                "The candidate's decisions are not a threshold of its scores. distil cannot see "
                f"that rule, overturns {row['overturned']:,.0f} test decisions that both models "
                "share, and is never declared."
            )
    runs, seeds = tables.runs.assign(unconverged=~tables.runs["converged"]), tables.seeds
    for column, what in _FLAGS.items():
        flagged = runs[runs[column]].groupby("method", sort=False)["seed"].nunique()
        if len(flagged):
            listed = ", ".join(f"{name} ({n} of {seeds} seeds)" for name, n in flagged.items())
            yield f"These models {what}: {listed}."
    naive = runs[runs["method"] == "naive"].drop_duplicates("seed")
    if gainless := int((naive["validation_gain"] <= 0).sum()):
        yield f"In validation, naive did not beat the old model in {gainless} of {seeds} seeds."
    if most := int(runs["unconverged_candidates"].max()):
        yield f"Up to {most:,} candidates of a search did not converge."


def conclude(study: UpdateStudy, tables: Tables) -> Declared:
    case = tables.where(seed=tables.first_seed, notion=study.notions[0])
    (run,) = _rows(case.runs, preferred=True)
    method, finding = run["method"], _finding(study, case, run)
    baseline = "old" if method == "naive" else "naive"
    return Declared(
        method=method,
        model_file=run["model_file"],
        advised=bool(run["worthwhile"]),
        verdict=run.get("verdict"),
        finding=finding,
        baseline="old model" if method == "naive" else "naive update",
        measures=tuple(_measures(study, case, method, baseline)),
        service=tuple(_service(study, case, run)),
        cautions=tuple(each for each in _cautions(study, tables, case, run) if each not in finding),
    )
