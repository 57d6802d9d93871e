"""A sweep over 16 fairness weights: compiled and vectorised, against the same steps uncompiled.

python benchmarks/poison.py
"""

import argparse
import time
from collections.abc import Callable
from functools import partial
from operator import itemgetter
from tempfile import TemporaryDirectory
from typing import Any
from unittest.mock import patch

import jax
import numpy as np

from steadfair.data.synthetic import synthetic_table
from steadfair.poison import descent
from steadfair.poison.problem import Problem, Rows, Scaling
from steadfair.poison.sweep import RUNS, decisions
from steadfair.poison.training import SWEEPS


def looped(
    objective: descent.Objective,
    start: Callable,
    sizes: tuple[int, ...],
    seed: int,
    settings: Any,
    feeds: tuple[descent.Feed, ...],
    steps: int,
    rate: float,
) -> Any:
    """`descent.descend` as two Python loops, which run each operation as it comes."""
    optimiser, runs = descent.adam(rate, steps), []
    for run in range(RUNS):
        setting = jax.tree.map(itemgetter(run), settings)
        params, state = start(jax.random.key(seed), sizes, setting, feeds)
        carry = params, state, optimiser.init(params)
        for step in range(steps):
            carry = descent.advance(objective, optimiser, setting, feeds, carry, step)
        runs.append(carry[:2])
    return jax.tree.map(lambda *leaves: np.stack(leaves), *runs)


def timed(work: Callable[[], Any]) -> tuple[float, Any]:
    began = time.process_time()
    result = work()
    return time.process_time() - began, result


def compare(method: str, problem: Problem, warm_up: Problem) -> str:
    sweep = partial(SWEEPS[method], problem)
    first, _ = timed(sweep)
    compiled, ours = min((timed(sweep) for _ in range(3)), key=itemgetter(0))
    jax.clear_caches()  # as in a new job, which finds the compiled code on disk
    from_disk, _ = timed(sweep)
    with patch.object(descent, "descend", looped):
        SWEEPS[method](warm_up)
        loop, theirs = timed(sweep)
    alike = decisions(ours.scorers, problem.train.X) == decisions(theirs.scorers, problem.train.X)
    return (
        f"| `{method}` | {loop:.1f} | {compiled:.3f} | {loop / compiled:.0f}× "
        f"| {first - compiled:.1f} | {from_disk - compiled:.1f} | {alike.mean():.2%} |"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=3500)
    parser.add_argument("--steps", type=int, default=100)
    parser.add_argument("--methods", nargs="+", default=["kde"], choices=["kde", "mi", "fr_train"])
    options = parser.parse_args()
    table = synthetic_table(options.rows + options.rows // 20)
    y, groups = np.where(table["y"] == "1", 1.0, -1.0), table["z"].astype(int).to_numpy()
    rows = Rows(table[["x1", "x2"]].to_numpy(), y, groups)
    train, clean = map(rows.take, np.split(np.arange(len(rows)), [options.rows]))
    # Any gap meets a bound of 1, so no second round of weights is run.
    problem = partial(Problem, train, clean, Scaling.of(train.X), 2, max_gap=1.0)

    print(f"Processor seconds for {RUNS} weights, {options.steps} steps, {len(train):,} rows.\n")
    print("| Method | Uncompiled | Compiled | Faster | To compile | To load | Same decisions |")
    print("|---|--:|--:|--:|--:|--:|--:|")
    with TemporaryDirectory() as cache:
        jax.config.update("jax_compilation_cache_dir", cache)
        jax.config.update("jax_persistent_cache_min_compile_time_secs", 0)
        for method in options.methods:
            print(compare(method, problem(steps=options.steps), problem(steps=1)), flush=True)


if __name__ == "__main__":
    main()
