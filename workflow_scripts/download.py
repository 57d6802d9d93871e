"""Get a built-in data set's raw file."""

from steadfair.core.store import Tree
from steadfair.core.task import Task, run
from steadfair.data.download import fetch


def main(task: Task) -> Tree:
    return {"content": fetch(**task.settings, folder=task.output / "downloads")}


if __name__ == "__main__":
    run(main)
