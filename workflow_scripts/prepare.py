"""Read a table and find its labels, groups and inputs."""

from steadfair.core.store import Tree
from steadfair.core.task import Task, run
from steadfair.data.prepare import load_frame, prepare


def main(task: Task) -> Tree:
    content = task.load("file")["content"] if "file" in task.inputs else b""
    return prepare(load_frame(task.settings, content), task.settings).to_tree()


if __name__ == "__main__":
    run(main)
