"""Select and fit each method's model."""

from steadfair.core.store import Tree
from steadfair.core.task import Task, run
from steadfair.data.dataset import Dataset
from steadfair.data.splits import Split
from steadfair.update.fitting import select_and_fit
from steadfair.update.trainer import make_trainer


def main(task: Task) -> Tree:
    data, split = Dataset.from_tree(task.load("data")), Split(**task.load("split"))
    trainer = make_trainer(task.settings["model"], data, split, task.threads, task.progress)
    old, tuned, weights = task.load("old"), task.load("tuned"), list(task.load_all("weights"))
    return select_and_fit(task.settings, data, split, trainer, old, tuned, weights)


if __name__ == "__main__":
    run(main)
