"""Flip labels, then fit every method across its fairness weights and validate it."""

from steadfair.core.store import Tree
from steadfair.core.task import Task, run
from steadfair.data.dataset import Dataset
from steadfair.data.splits import Split
from steadfair.poison.fitting import fit


def main(task: Task) -> Tree:
    data, split = Dataset.from_tree(task.load("data")), Split(**task.load("split"))
    return fit(data, split, task.settings, task.progress)


if __name__ == "__main__":
    run(main)
