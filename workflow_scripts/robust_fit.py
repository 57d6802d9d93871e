"""Fit one method with the best validated settings."""

from steadfair.core.store import Tree
from steadfair.core.task import Task, run
from steadfair.robust.rows import Rows
from steadfair.robust.training import fit_step


def main(task: Task) -> Tree:
    rows = Rows.from_trees(task.load("data"), task.load("split"), task.settings["movable"])
    return fit_step(rows, task.settings, task.load("tuned"))


if __name__ == "__main__":
    run(main)
