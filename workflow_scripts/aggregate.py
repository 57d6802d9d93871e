"""Gather one study's runs."""

from steadfair.core.store import Tree
from steadfair.core.task import Task, run
from steadfair.workflow.aggregate import aggregate


def main(task: Task) -> Tree:
    return aggregate(task.settings, task.load_all("results"))


if __name__ == "__main__":
    run(main)
