"""Draw the figures and write the page."""

from steadfair.core.store import Tree
from steadfair.core.task import Task, run
from steadfair.report.page import build_report


def main(task: Task) -> Tree:
    abouts = (data["about"] for data in task.load_all("data"))
    datasets = dict(zip(task.settings["datasets"], abouts, strict=True))
    return build_report(task.load_all("studies"), datasets, task.settings["provenance"])


if __name__ == "__main__":
    run(main)
