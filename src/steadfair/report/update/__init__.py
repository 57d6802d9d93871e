"""The report's section for an update study."""

from steadfair.report.parts import INTERVALS, Section, StudyResult
from steadfair.report.update import figures, findings, tables

_NOTES = [
    "A negative flip is a row that the old model got right and the new one gets wrong. A group's "
    "flip rate is its flips over its rows that the old model got right; notion dp counts all rows, "
    "and eo those whose true label is favourable. The gap, or unfair regression, is the highest "
    "group's rate minus the lowest. Chance is the mean gap when groups are shuffled.",
    "naive is the best-scoring update. tuned picks the lowest gap among those that score nearly as "
    "well, and weighted also trains with more weight on one group. hold keeps the old decision "
    "unless the new model is sure enough.",
    INTERVALS,
]


def section(study: StudyResult) -> Section:
    return Section(
        question="We retrained. Do the new mistakes fall on one group?",
        findings=findings.sentences(study),
        warnings=findings.warnings(study),
        figures=[figures.gaps(study), figures.trade_off(study)],
        tables=[
            tables.results(study),
            tables.paired(study),
            tables.groups(study),
            tables.choices(study),
        ],
        notes=_NOTES,
    )
