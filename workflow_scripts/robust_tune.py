"""Validate one family's candidates at one radius."""

from steadfair.core.store import Tree
from steadfair.core.task import Task, run
from steadfair.robust.rows import Rows
from steadfair.robust.training import tune_step


def main(task: Task) -> Tree:
    rows = Rows.from_trees(task.load("data"), task.load("split"), task.settings["movable"])
    return tune_step(rows, task.settings)


if __name__ == "__main__":
    run(main)
