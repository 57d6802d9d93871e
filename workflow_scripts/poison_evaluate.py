"""Measure each model on the test rows."""

from steadfair.core.store import Tree
from steadfair.core.task import Task, run
from steadfair.data.dataset import Dataset
from steadfair.data.splits import Split
from steadfair.poison.evaluation import evaluate


def main(task: Task) -> Tree:
    data, split = Dataset.from_tree(task.load("data")), Split(**task.load("split"))
    return evaluate(data, split, task.load("fit"), **task.settings)


if __name__ == "__main__":
    run(main)
