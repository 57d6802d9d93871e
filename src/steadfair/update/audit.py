"""Whether the mistakes that a new model introduces fall on one group, and how sure that is."""

import math
from collections.abc import Iterator
from dataclasses import asdict, dataclass, field, replace
from typing import Any

import numpy as np

from steadfair.core.errors import InputError, listing
from steadfair.data.groups import Groups, encode_groups
from steadfair.data.rows import check_same_rows
from steadfair.metrics.flips import Outcomes, chance_gap, count_outcomes, mcnemar
from steadfair.metrics.intervals import ALPHA, rates, spread, wilson
from steadfair.update.gate import Gate, Verdict, worst
from steadfair.update.labels import encode_labels

NOTIONS = ("dp", "eo")


@dataclass(frozen=True)
class Accuracy:
    old: float
    new: float


@dataclass(frozen=True)
class Gap:
    """The highest flip rate minus the lowest, its 95% interval, and its mean under chance alone."""

    value: float
    low: float
    high: float
    chance: float


@dataclass(frozen=True)
class GroupAudit:
    """One group. The flips follow the notion; the other figures cover all of the group's rows."""

    name: str
    old_correct: int
    negative_flips: int
    flip_rate: float
    low: float
    high: float
    positive_flips: int
    rows: int
    accuracy: Accuracy
    missing_labels: int
    missing_share: float
    changed: int
    accepted_to_refused: int | None  # None when the favourable outcome was not named
    refused_to_accepted: int | None


@dataclass(frozen=True)
class Audit:
    """The result of `audit_update`. An undefined figure is NaN here, and None in `to_dict`.

    Every figure describes the `rows` that have a group. `flipped` holds the positions of the
    negative flips among all the rows given.
    """

    notion: str
    favourable: str | None
    rows: int
    rows_without_group: int
    accuracy: Accuracy
    accuracy_p_value: float
    groups: tuple[GroupAudit, ...]
    unfair_regression: Gap
    max_gap: float | None
    max_flip_rate: float | None
    verdict: Verdict | None
    reasons: tuple[str, ...]
    rows_needed: int | None
    notes: tuple[str, ...]
    flipped: np.ndarray = field(repr=False, compare=False)

    def to_dict(self) -> dict[str, Any]:
        """Everything but `flipped`, in plain values for JSON."""
        figures = asdict(replace(self, flipped=np.empty(0)))
        del figures["flipped"]
        return _plain(figures)


def _plain(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _plain(each) for key, each in value.items()}
    if isinstance(value, tuple):
        return [_plain(each) for each in value]
    return None if isinstance(value, float) and math.isnan(value) else value


def _accuracy(counts: np.ndarray) -> Accuracy:
    outcomes = Outcomes(counts)
    correct = [outcomes.old_correct().sum(), outcomes.new_correct().sum()]
    return Accuracy(*rates(correct, outcomes.labelled().sum()).tolist())


def _groups(
    names: tuple[str, ...], outcomes: Outcomes, notion: str, oriented: bool
) -> Iterator[GroupAudit]:
    totals, flips = outcomes.old_correct(notion), outcomes.negative_flips(notion)
    rows, fixed = outcomes.rows(), outcomes.positive_flips(notion)
    missing = rows - outcomes.labelled()
    refused, accepted = outcomes.changes(1, 0), outcomes.changes(0, 1)
    low, high = wilson(flips, totals)
    for at, name in enumerate(names):
        yield GroupAudit(
            name=name,
            old_correct=int(totals[at]),
            negative_flips=int(flips[at]),
            flip_rate=float(rates(flips[at], totals[at])),
            low=float(low[at]),
            high=float(high[at]),
            positive_flips=int(fixed[at]),
            rows=int(rows[at]),
            accuracy=_accuracy(outcomes.counts[at : at + 1]),
            missing_labels=int(missing[at]),
            missing_share=float(rates(missing[at], rows[at])),
            changed=int(refused[at] + accepted[at]),
            accepted_to_refused=int(refused[at]) if oriented else None,
            refused_to_accepted=int(accepted[at]) if oriented else None,
        )


def _flip_totals(outcomes: Outcomes) -> tuple[int, int]:
    return int(outcomes.negative_flips().sum()), int(outcomes.positive_flips().sum())


def _decline(outcomes: Outcomes, scope: str = "") -> str | None:
    """A sentence if the new model is significantly less accurate than the old."""
    lost, gained = _flip_totals(outcomes)
    if lost <= gained or (p := mcnemar(lost, gained)) >= ALPHA:
        return None
    accuracy = _accuracy(outcomes.counts)
    return (
        f"The new model is significantly less accurate than the old{scope}: accuracy falls from "
        f"{accuracy.old:.4f} to {accuracy.new:.4f} "
        f"(McNemar's test, {'p < 0.001' if p < 0.001 else f'p = {p:.3f}'})."
    )


def _notes(names: tuple[str, ...], outcomes: Outcomes, without_group: int) -> Iterator[str]:
    if without_group:
        yield f"Rows with no group, left out of the figures: {without_group:,}."
    if missing := int((outcomes.rows() - outcomes.labelled()).sum()):
        yield (
            f"Rows with no label, left out of the flips and the accuracy: {missing:,}. If outcomes "
            "are known only for accepted people, also compare the changes from accepted to refused."
        )
    if not (outcomes.changes(0, 1) + outcomes.changes(1, 0)).any():
        yield "The two models agree on every row. Check that these are the predictions of both."
    bare = [name.casefold().rstrip(".,;:") for name in names]
    if alike := [name for name, key in zip(names, bare, strict=True) if bare.count(key) > 1]:
        yield f"The groups {listing(alike)} differ only in punctuation, and were kept apart."


def audit_update(
    y_true: Any,
    y_old: Any,
    y_new: Any,
    *,
    sensitive_features: Any,
    notion: str = "dp",
    favourable: object = None,
    max_gap: float | None = None,
    max_flip_rate: float | None = None,
) -> Audit:
    """Measure each group's negative flips: rows that the old model got right and the new one wrong.

    `y_true`, `y_old` and `y_new` hold any two labels; a true label may be missing.
    `sensitive_features` is a column, or several whose combinations are the groups. Pass `Groups`
    to audit a sample of rows in which a group may be absent: its rate is then undefined.
    Notion `dp` counts all rows, and `eo` those whose true label is `favourable`.
    `max_gap` limits the highest flip rate minus the lowest, and `max_flip_rate` each group's own.
    With either there is a verdict, which is also "fail" if the new model is significantly less
    accurate than the old.
    """
    if notion not in NOTIONS:
        raise InputError(f"notion must be 'dp' or 'eo'; {notion!r} was given.")
    if notion == "eo" and favourable is None:
        raise InputError("Notion 'eo' needs `favourable`: the label that a person wants.")
    gate = Gate(max_gap, max_flip_rate)
    given = {"y_true": y_true, "y_old": y_old, "y_new": y_new}
    check_same_rows(given | {"sensitive_features": sensitive_features})
    groups = (
        sensitive_features
        if isinstance(sensitive_features, Groups)
        else encode_groups(sensitive_features)
    )
    labels = encode_labels(y_true, y_old, y_new, favourable)
    truth, old, new = labels.truth, labels.old, labels.new
    check_same_rows({"y_true": truth, "y_old": old, "y_new": new, "the groups": groups.codes})
    if len(groups.names) < 2:
        found = f"only {listing(groups.names)}" if groups.names else "none"
        columns = listing(getattr(sensitive_features, "columns", ["sensitive_features"]))
        raise InputError(f"An audit compares two or more groups, but found {found} in {columns}.")

    outcomes, ungrouped = count_outcomes(truth, old, new, groups.codes, len(groups.names))
    flips, totals = outcomes.negative_flips(notion), outcomes.old_correct(notion)
    rows, without_group = int(outcomes.rows().sum()), int(ungrouped.rows().sum())
    findings = gate.findings(groups.names, flips, totals)
    notes = list(_notes(groups.names, outcomes, without_group))
    everyone = Outcomes(np.concatenate([outcomes.counts, ungrouped.counts]))
    if decline := _decline(outcomes) or _decline(everyone, ", counting the rows with no group"):
        if gate.has_limit():
            findings.append(("fail", decline))
        else:
            notes.insert(0, decline)
    verdict = worst(findings)

    counted = (groups.codes >= 0) & (truth == 1 if notion == "eo" else True)
    return Audit(
        notion=notion,
        favourable=labels.favourable,
        rows=rows,
        rows_without_group=without_group,
        accuracy=_accuracy(outcomes.counts),
        accuracy_p_value=mcnemar(*_flip_totals(outcomes)),
        groups=tuple(_groups(groups.names, outcomes, notion, favourable is not None)),
        unfair_regression=Gap(**asdict(spread(flips, totals)), chance=chance_gap(flips, totals)),
        max_gap=None if max_gap is None else float(max_gap),
        max_flip_rate=None if max_flip_rate is None else float(max_flip_rate),
        verdict=verdict,
        reasons=tuple(reason for each, reason in findings if each == verdict),
        rows_needed=(
            gate.rows_needed(groups.names, flips, totals, rows)
            if verdict == "inconclusive"
            else None
        ),
        notes=tuple(notes),
        flipped=np.flatnonzero(counted & (old == truth) & (new != truth)),
    )
