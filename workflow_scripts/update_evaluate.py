"""Audit each model on the test rows."""

from steadfair.core.store import Tree
from steadfair.core.task import Task, run
from steadfair.data.dataset import Dataset
from steadfair.data.splits import Split
from steadfair.update.evaluation import evaluate


def main(task: Task) -> Tree:
    data, split = Dataset.from_tree(task.load("data")), Split(**task.load("split"))
    return evaluate(data, split, task.load("old"), task.load("fit"), task.settings["max_gap"])


if __name__ == "__main__":
    run(main)
