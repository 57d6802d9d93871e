"""The report's section for a poison study."""

from steadfair.report.parts import INTERVALS, Section, StudyResult
from steadfair.report.poison import figures, findings, tables

_METHODS = (
    "plain is neither fair nor defended. mi and kde are fair, and believe every label. clean_only "
    "learns from the clean rows alone: it is what a defence must beat. fr_train and repair use "
    "both kinds of row. Each fair method takes the smallest fairness weight that meets the bound "
    "on the training rows."
)
_GAP = (
    "The gap is the highest group's share accepted minus the lowest's: over all rows for notion "
    "dp, over those with the favourable label for eo, and averaged over both labels for eodds. "
    "Disparate impact is the lowest share over the highest."
)
_SIMULATED = "Attacks flip training labels only. Test rows and clean rows keep their true labels."
_REAL = (
    "Any label that is not marked as trusted may be wrong. So accuracy, and the gap for eo and "
    "eodds, are counted on the trusted test rows alone. The gap for dp needs no labels, and is "
    "counted on all test rows."
)


def section(study: StudyResult) -> Section:
    real = study.config["trusted"] is not None
    return Section(
        question="Some training labels may have been tampered with. Is the fair model any good?",
        findings=findings.sentences(study),
        warnings=findings.warnings(study),
        figures=figures.every_figure(study),
        tables=tables.every_table(study),
        notes=[f"{_REAL if real else _SIMULATED} {_METHODS}", f"{_GAP} {INTERVALS}"],
    )
