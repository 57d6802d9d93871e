"""The report's section for an update study."""

from steadfair.report.parts import Section
from steadfair.report.update.figures import FIGURES
from steadfair.report.update.tables import TABLES
from steadfair.study.result import StudyResult
from steadfair.update.config import UpdateStudy

_TERMS = (
    "A negative flip is a row that the old model got right and the new one gets wrong. A group's "
    "flip rate is its flips over its rows that the old model got right. The flip gap is the "
    "highest group's rate minus the lowest, and its chance level is the mean gap when groups are "
    "shuffled. The acceptance ratio is the lowest group's acceptance rate over the highest's."
)
_NOTIONS = "Notion dp counts the flips of all rows, and eo of those whose true label is favourable."
_METHODS = {
    "naive": "naive is the candidate with the best validated score, as it is.",
    "tuned": "tuned also looks at the flip gap when it picks the model's parameters.",
    "weighted": "weighted retrains with more weight on the harmed group's old-correct rows.",
    "congruent": "congruent retrains with more weight on all rows that the old model got right.",
    "hold": "hold keeps the old decision unless the candidate is sure enough, and asks more of it "
    "for the harmed groups. It keeps the old model in service and estimates group membership from "
    "the inputs, which some jurisdictions restrict.",
    "blend": "blend takes a weighted mean of both models' probabilities, so both stay in service.",
    "distil": "distil trains boosted trees to decide as hold does. It needs neither model in "
    "service, and no group estimate.",
}


def section(study: UpdateStudy, result: StudyResult) -> Section:
    notes = [_TERMS, " ".join(_METHODS[method] for method in study.all_methods)]
    notes += [_NOTIONS] * (study.notions != ["dp"])
    if study.cost_ratio:
        notes.append(
            "Cost is that of a mean row, when a wrongful refusal costs 1 and a wrongful "
            f"acceptance {study.cost_ratio:g}."
        )
    return Section(
        question="We retrained. Do the new mistakes fall on one group?",
        figures=[FIGURES[name](study, result.tables) for name in study.figure_names()],
        tables=[TABLES[name](study, result.tables) for name in study.table_names()],
        notes=notes,
        trade_off=("unfair_regression", study.metric_column),
    )
