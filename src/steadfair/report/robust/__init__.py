"""The report's section for a robust study."""

from steadfair.report.parts import Section
from steadfair.report.robust.figures import FIGURES
from steadfair.report.robust.notes import notes
from steadfair.report.robust.tables import TABLES
from steadfair.robust.config import RobustStudy
from steadfair.study.result import StudyResult


def section(study: RobustStudy, result: StudyResult) -> Section:
    return Section(
        question="Inputs can shift. Is one group easier to push into a refusal?",
        figures=[FIGURES[name](study, result.tables) for name in study.figure_names()],
        tables=[TABLES[name](study, result.tables) for name in study.table_names()],
        notes=notes(study),
        trade_off=("gap", "robust_accuracy"),
    )
