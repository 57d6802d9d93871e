"""Cross-validate the new model's grid."""

from steadfair.core.store import Tree
from steadfair.core.task import Task, run
from steadfair.data.dataset import Dataset
from steadfair.data.splits import Split
from steadfair.update.stages import tune
from steadfair.update.trainer import make_trainer


def main(task: Task) -> Tree:
    data, split = Dataset.from_tree(task.load("data")), Split(**task.load("split"))
    trainer = make_trainer(task.settings["model"], data, split, task.threads, task.progress)
    return tune(task.settings, data, split, trainer)


if __name__ == "__main__":
    run(main)
