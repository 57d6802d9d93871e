"""Fit the old model on its own rows."""

from steadfair.core.store import Tree
from steadfair.core.task import Task, run
from steadfair.data.dataset import Dataset
from steadfair.data.splits import Split
from steadfair.update.stages import fit_old


def main(task: Task) -> Tree:
    data, split = Dataset.from_tree(task.load("data")), Split(**task.load("split"))
    return fit_old(task.settings, data, split)


if __name__ == "__main__":
    run(main)
