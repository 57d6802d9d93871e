"""Attack and certify one family's models at each radius."""

from steadfair.core.store import Tree
from steadfair.core.task import Task, run
from steadfair.robust.assessment import evaluate_step
from steadfair.robust.rows import Rows


def main(task: Task) -> Tree:
    rows = Rows.from_trees(task.load("data"), task.load("split"), task.settings["movable"])
    return evaluate_step(rows, task.settings, task.load_all("fit"))


if __name__ == "__main__":
    run(main)
