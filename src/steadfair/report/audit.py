"""An audit as text for a terminal, and as a page that stands alone."""

import math
from collections.abc import Mapping
from dataclasses import dataclass

from steadfair.update.audit import Audit

Rows = list[list[str]]


def _figure(value: float) -> str:
    return "undefined" if math.isnan(value) else f"{value:.4f}"


def _interval(low: float, high: float) -> str:
    return "-" if math.isnan(low) else f"{low:.4f} to {high:.4f}"


def _share(count: int | None, rows: int) -> str:
    return f"{count:,} ({count / rows:.1%})" if count else "0"


def _printable(name: str) -> str:
    """Line breaks and terminal codes in a name are shown, not obeyed."""
    return "".join(each if each.isprintable() else repr(each)[1:-1] for each in name)


def _harm(audit: Audit) -> Rows:
    return [
        ["Group", "Old correct", "Negative flips", "Flip rate", "95% interval"],
        *(
            [
                _printable(group.name),
                f"{group.old_correct:,}",
                f"{group.negative_flips:,}",
                _figure(group.flip_rate),
                _interval(group.low, group.high),
            ]
            for group in audit.groups
        ),
    ]


def _changes(audit: Audit) -> Rows:
    oriented = audit.favourable is not None
    moves = ["Accepted to refused", "Refused to accepted"] if oriented else ["Changed"]
    rows = [["Group", "Rows", "No label", *moves, "Old accuracy", "New accuracy"]]
    for group in audit.groups:
        counts = (
            [group.accepted_to_refused, group.refused_to_accepted] if oriented else [group.changed]
        )
        rows.append(
            [
                _printable(group.name),
                f"{group.rows:,}",
                *(_share(count, group.rows) for count in [group.missing_labels, *counts]),
                _figure(group.accuracy.old),
                _figure(group.accuracy.new),
            ]
        )
    return rows


def _scope(audit: Audit) -> str:
    if audit.notion == "dp":
        return "all labelled rows (dp)"
    return f"rows whose true label is {audit.favourable!r} (eo)"


def _finding(audit: Audit) -> str:
    gap = audit.unfair_regression
    if math.isnan(gap.value):
        return "The gap is undefined: a group has no row that the old model got right."
    if gap.low == 0:
        return "These rows do not show that the groups' flip rates differ."
    most = max(audit.groups, key=lambda group: group.flip_rate)
    least = min(audit.groups, key=lambda group: group.flip_rate)
    return (
        f"The groups' flip rates differ: the highest is that of {most.name!r}, "
        f"the lowest that of {least.name!r}."
    )


def _reasons(audit: Audit) -> list[str]:
    if audit.verdict is None:
        return ["No limit was set. Give --max-gap or --max-flip-rate for a verdict."]
    if audit.rows_needed is not None:
        more = (
            f"If the rates stay as they are, about {audit.rows_needed:,} rows would settle it; "
            f"there are {audit.rows:,}."
        )
        return [*audit.reasons, more]
    if audit.verdict == "inconclusive" and not math.isnan(audit.unfair_regression.value):
        return [
            *audit.reasons,
            "The figures lie so near the limit that more rows may not settle it.",
        ]
    return list(audit.reasons)


def _notes(audit: Audit) -> list[str]:
    hint = "Give --favourable to see the changes from accepted to refused."
    return [*audit.notes, *([hint] if audit.favourable is None else [])]


def _aligned(rows: Rows) -> list[str]:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return [
        "  ".join([name.ljust(widths[0]), *map(str.rjust, figures, widths[1:])])
        for name, *figures in rows
    ]


def audit_text(audit: Audit) -> str:
    gap = audit.unfair_regression
    size = _figure(gap.value)
    if not math.isnan(gap.value):
        size += f" (95% interval {_interval(gap.low, gap.high)}; chance level {gap.chance:.4f})"
    lines = [
        f"Verdict: {audit.verdict or 'none'}",
        *(f"  {reason}" for reason in _reasons(audit)),
        "",
        f"Unfair regression: {size}",
        f"  {_finding(audit)}",
        f"Accuracy: {_figure(audit.accuracy.old)} old, {_figure(audit.accuracy.new)} new",
        "",
        f"Negative flips (old model right, new model wrong), among {_scope(audit)}",
        *_aligned(_harm(audit)),
        "",
        f"All {audit.rows:,} rows with a group, labelled or not",
        *_aligned(_changes(audit)),
    ]
    if notes := _notes(audit):
        lines += ["", *(f"Note: {note}" for note in notes)]
    return "\n".join(lines)


@dataclass(frozen=True)
class _Axis:
    """A scale from 0 to a round number, on which positions are percentages."""

    ticks: list[float]

    @classmethod
    def reaching(cls, *values: float | None) -> "_Axis":
        most = max([0.001, *(v for v in values if v is not None and not math.isnan(v))])
        unit = 10 ** math.floor(math.log10(most / 5))
        step = next(unit * each for each in (1, 2, 5, 10) if most <= 5 * unit * each)
        return cls([round(step * at, 10) for at in range(math.ceil(most / step) + 1)])

    def at(self, value: float) -> str:
        return f"{100 * value / self.ticks[-1]:.2f}%"


def audit_html(audit: Audit, source: Mapping[str, str]) -> str:
    """The page. `source` says what was audited, as headings and their texts."""
    from jinja2 import Environment, PackageLoader, StrictUndefined

    environment = Environment(
        loader=PackageLoader("steadfair.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["figure"] = _figure
    environment.tests["known"] = math.isfinite
    gap = audit.unfair_regression
    return environment.get_template("audit.html").render(
        audit=audit,
        gap=gap,
        source=source,
        scope=_scope(audit),
        finding=_finding(audit),
        reasons=_reasons(audit),
        notes=_notes(audit),
        harm=_harm(audit),
        changes=_changes(audit),
        gap_axis=_Axis.reaching(gap.high, audit.max_gap),
        rate_axis=_Axis.reaching(audit.max_flip_rate, *(group.high for group in audit.groups)),
    )
