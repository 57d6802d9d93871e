"""Which method to use, judged on the clean rows and the training rows alone."""

import numpy as np

from steadfair.poison.methods import METHODS


def preferred(right: dict[str, np.ndarray], usable: set[str]) -> str:
    """`right` is how often each method gets each clean row right, over the attacks.

    Clean rows are few, so the best score is partly luck. Of the `usable` methods within one
    standard error of it, the most defended is taken: the last in `METHODS`.
    """
    names = [name for name in reversed(METHODS) if name in (usable or right)]
    best = right[max(names, key=lambda name: right[name].mean())]

    def keeps_up(name: str) -> bool:
        behind = best - right[name]
        return bool(behind.mean() <= behind.std() / np.sqrt(len(behind)))

    return next(filter(keeps_up, names))
