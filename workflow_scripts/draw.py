"""Draw one study's figures and tables."""

from steadfair.core.task import Task, run
from steadfair.report.drawing import draw
from steadfair.report.drawn import Drawn
from steadfair.study.result import StudyResult
from steadfair.workflow.config import parse_study
from steadfair.workflow.folder import Content
from steadfair.workflow.outputs import Outputs
from steadfair.workflow.settings import Drawing


def main(task: Task) -> Drawn:
    settings = task.settings(Drawing)
    drawn, files = draw(parse_study(settings.study), task.load("result", StudyResult))
    outputs = Outputs(task, settings)
    outputs.publish(Content(path, files[path]) for path in outputs.paths)
    return drawn


if __name__ == "__main__":
    run(main)
