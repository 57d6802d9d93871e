"""Set the test rows aside."""

from steadfair.core.store import Tree
from steadfair.core.task import Task, run
from steadfair.data.dataset import Dataset
from steadfair.data.splits import make_split


def main(task: Task) -> Tree:
    return vars(make_split(Dataset.from_tree(task.load("data")), **task.settings))


if __name__ == "__main__":
    run(main)
