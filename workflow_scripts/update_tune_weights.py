"""Cross-validate the candidates that weigh some rows more."""

from steadfair.core.store import Tree
from steadfair.core.task import Task, run
from steadfair.data.dataset import Dataset
from steadfair.data.splits import Split
from steadfair.update.stages import training_rows, tune_weights
from steadfair.update.trainer import make_trainer


def main(task: Task) -> Tree:
    data, split = Dataset.from_tree(task.load("data")), Split(**task.load("split"))
    trainer = make_trainer(task.settings["model"], data, split, task.threads, task.progress)
    rows, plain = training_rows(data, split, trainer, task.load("old"), task.load("tuned"))
    return tune_weights(task.settings, trainer, rows, plain)


if __name__ == "__main__":
    run(main)
