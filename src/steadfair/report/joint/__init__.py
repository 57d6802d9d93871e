"""The report's section for a joint study."""

from steadfair.joint.config import JointStudy
from steadfair.report.joint.figures import measures_figure
from steadfair.report.joint.tables import TABLES
from steadfair.report.parts import Section
from steadfair.study.result import StudyResult

_METHODS = {
    "naive": "naive is plain boosted trees.",
    "flips_only": "flips_only gives more weight to the rows that the old model got right, in the "
    "groups with the most flips.",
    "acceptance_only": "acceptance_only adds a cost to accepting the groups accepted most, "
    "and a reward for those accepted least.",
    "robust_only": "robust_only is monotone in the inputs that shift, trains on each row's worst "
    "shift, and keeps any limit on the robust gap.",
    "joint": "joint is trained for every limit at once. It aims inside each, out of fold, so that "
    "the whole test interval is likely to be within it.",
}


def _notes(study: JointStudy) -> list[str]:
    notes = [" ".join(_METHODS[name] for name in study.methods())]
    if study.old:
        notes.append(
            "The flip gap is the spread between groups of the share of the old model's right "
            "decisions that the new one gets wrong."
        )
    if study.rho:
        unit = "times the budgets" if study.budgets else "standard deviations"
        shape = "all at once" if study.norm == "box" else "in L2"
        notes.append(
            f"Inputs shift by up to {study.rho:g} {unit}, {shape}. Certified accuracy is the share "
            "of rows that are provably decided rightly under every such shift, and the robust gap "
            "is the spread between groups of the share that stays accepted."
        )
    if study.trusted or study.shares:
        notes.append("Only joint learns from mended labels; the others take them as they come.")
    return notes


def section(study: JointStudy, result: StudyResult) -> Section:
    return Section(
        question="Can one model meet every limit at once?",
        figures=[measures_figure(study, result.tables, name) for name in study.datasets],
        tables=[TABLES[name](study, result.tables) for name in study.table_names()],
        notes=_notes(study),
    )
