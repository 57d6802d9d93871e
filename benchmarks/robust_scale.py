"""Time and peak memory of one `rferm` fit and its evaluation, at 30,000 and 300,000 rows.

The rows are Adult's, drawn with replacement, with noise on the numbers so that none repeat.
Name families on the command line to run only those.
"""

import resource
import sys
import time
from dataclasses import replace
from multiprocessing import get_context

import numpy as np
from robust_data import load

from steadfair.robust.evaluate import decide_across
from steadfair.robust.fit import fit
from steadfair.robust.problem import Problem, Settings

SETTINGS = {
    "linear": Settings("linear", C=1),
    "kernel": Settings("kernel", C=10, gamma=0.03),
    "neural": Settings("neural", C=0.1),
}


def drawn(adult: Problem, count: int) -> Problem:
    rng = np.random.default_rng(count)
    rows = rng.integers(len(adult.y), size=count)
    X = adult.X[rows]
    X[:, adult.movable] += 0.05 * rng.normal(size=(count, adult.movable.sum()))
    return replace(adult, X=X, y=adult.y[rows], groups=adult.groups[rows])


def measure(model: str, count: int) -> str:
    rows = load(0, builtin="adult")
    adult = rows.problem(rows.split.train, rho=0.25, max_gap=0.02)
    train, test = drawn(adult, count), drawn(adult, count // 3)
    # Imports and compiling stay out of the time. A network is compiled for its table's size.
    warm = train if model == "neural" else drawn(adult, 500)
    fit(replace(warm, max_gap=None), SETTINGS[model])
    began = time.process_time()
    fitted = fit(train, SETTINGS[model])
    trained = time.process_time()
    decide_across(fitted.scorer, test, [0, 0.05, 0.1, 0.25, 0.5, 1])
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024  # Linux counts in KB
    return (
        f"| {model} | {count:,} | {trained - began:.2f} | {time.process_time() - trained:.2f} "
        f"| {peak:,.0f} | {fitted.gap:.3f} |"
    )


if __name__ == "__main__":
    print("| Model | Rows | Fit, CPU seconds | Evaluation, CPU seconds | Peak MB | Training gap |")
    print("|---|---:|---:|---:|---:|---:|")
    with get_context("spawn").Pool(1, maxtasksperchild=1) as fresh:
        for model in sys.argv[1:] or SETTINGS:
            for count in (30_000, 300_000):
                print(fresh.apply(measure, (model, count)), flush=True)
