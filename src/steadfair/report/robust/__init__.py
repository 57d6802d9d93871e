"""The report's section for a robust study."""

from steadfair.report.parts import INTERVALS, Section, StudyResult
from steadfair.report.robust import figures, findings, tables

_NOTES = [
    "An attacker moves a row by at most ρ standard deviations (L2). Robust accuracy is the share "
    "of rows that stay rightly classified. A row is robustly accepted if it cannot be pushed into "
    "a refusal, and the gap is the highest group's share robustly accepted minus the lowest's: "
    "over all rows for notion dp, over those with the favourable label for eo, and averaged over "
    "both labels for eodds. In the worst-case gap, one group is pushed towards refusal and another "
    "towards acceptance.",
    "erm is ordinary training, rerm trains under attack, ferm bounds the gap with no attack, and "
    "rferm trains and bounds the gap under attack. An attack can miss, so certified figures stand "
    "beside it: no attack makes accuracy lower, or a gap wider, than those. For linear models the "
    "two agree.",
    INTERVALS,
]


def section(study: StudyResult) -> Section:
    drawn = [figures.accuracy(study), figures.gap(study), figures.trade_off(study)]
    shown = [
        tables.results,
        tables.unattacked,
        tables.paired,
        tables.certified,
        tables.groups,
        tables.theorem,
    ]
    return Section(
        question="Inputs can shift. Is one group easier to push into a refusal?",
        findings=findings.sentences(study),
        warnings=findings.warnings(study),
        figures=drawn + figures.generalisation(study),
        tables=[table for make in shown if not (table := make(study)).cells.empty],
        notes=_NOTES,
    )
