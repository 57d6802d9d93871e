"""Put the report, tables and models where users look for them."""

from steadfair.core.store import Tree
from steadfair.core.task import Task, run
from steadfair.workflow.folder import ResultsFolder
from steadfair.workflow.publish import publish


def main(task: Task) -> Tree:
    report = task.load("report")
    fits = zip(task.settings["fits"], task.load_all("fits"), strict=True)
    publish(ResultsFolder(task.output), task.key, report, list(task.load_all("studies")), fits)
    return {"findings": report["findings"]}


if __name__ == "__main__":
    run(main)
