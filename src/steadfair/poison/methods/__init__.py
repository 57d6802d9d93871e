"""One module for each method, named as in the config. Each has `sweep(problem) -> Sweep`."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Method:
    baselines: tuple[str, ...]  # what it is compared with, row by row
    fair: bool = True
    reads_clean: bool = False
    reads_labels: bool = True  # whether the training labels enter its loss

    @property
    def defence(self) -> bool:
        return self.reads_clean and self.reads_labels


METHODS = {
    "plain": Method((), fair=False),
    "mi": Method(("plain",)),
    "kde": Method(("plain",)),
    "clean_only": Method(("kde",), reads_clean=True, reads_labels=False),
    "fr_train": Method(("clean_only", "mi"), reads_clean=True),
    "repair": Method(("clean_only", "kde"), reads_clean=True),
}
