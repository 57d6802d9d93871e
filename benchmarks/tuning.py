"""The time for one fold of the thesis's grid against SVC, or the speed-up from threads.

We solve the grid in order. Each peer fits a seeded random sample of the same problems, and scores
the held-out rows. One function computes every solver's dual objective.
"""

import argparse
import multiprocessing
import os
import signal
import time
from collections.abc import Callable
from dataclasses import replace
from multiprocessing.connection import Connection
from typing import Any

import numpy as np
from scipy.stats import gmean, sem
from sklearn.svm import SVC
from threadpoolctl import threadpool_limits
from tuning_grid import VALUES, ThesisGrid, thesis_grid

from steadfair.svm.fit import fit_svm

PEERS = {"precomputed": "SVC, precomputed", "svc": "SVC", "intelex": "intelex"}


def timed(work: Callable[[], Any], clock: Callable[[], float] = time.process_time) -> Any:
    start = clock()
    value = work()
    return clock() - start, value


def peer_class(peer: str) -> Any:
    if peer != "intelex":
        return SVC
    import daal4py
    import sklearnex.svm

    daal4py.daalinit(1)
    return sklearnex.svm.SVC


def fit_peer(
    peer: str, grid: ThesisGrid, p: int, K: np.ndarray, cap: float, pipe: Connection
) -> None:
    """In a child process, which the timer ends after `cap` processor seconds."""
    gamma, train, kind = grid.problems.gamma[p], grid.fold < 0, peer_class(peer)
    kernel = {"kernel": "linear"} if np.isnan(gamma) else {"gamma": gamma}
    kind(**kernel).fit(np.eye(4), [1, -1, 1, -1]).decision_function(np.eye(4))  # warm up
    X, kernel = (K, {"kernel": peer}) if peer == "precomputed" else (grid.X, kernel)
    known, held, weights = X[train], X[~train], grid.weights(p)[train]
    model = kind(C=grid.problems.C[p], cache_size=1500, **kernel)
    signal.setitimer(signal.ITIMER_PROF, cap)
    seconds, _ = timed(lambda: model.fit(known, grid.y[train], weights).decision_function(held))
    signal.setitimer(signal.ITIMER_PROF, 0)
    beta = np.zeros(train.sum())
    beta[model.support_] = model.dual_coef_[0]
    pipe.send((seconds, beta))


def run_peer(peer: str, grid: ThesisGrid, p: int, K: np.ndarray, cap: float) -> tuple[float, Any]:
    """Its time and solution, or the cap and None."""
    peer_class(peer)  # imported once, for all children
    receiver, sender = multiprocessing.Pipe(duplex=False)
    arguments = (peer, grid, p, K, cap, sender)
    child = multiprocessing.get_context("fork").Process(target=fit_peer, args=arguments)
    child.start()
    sender.close()
    try:
        return receiver.recv()
    except EOFError:
        return cap, None
    finally:
        child.join()
        if child.exitcode not in (0, -signal.SIGPROF):
            raise RuntimeError(f"{peer} failed with exit code {child.exitcode}")


def objective(K: np.ndarray, beta: np.ndarray) -> float:
    return float(abs(beta).sum() - beta @ K @ beta / 2)


def compare(grid: ThesisGrid, options: argparse.Namespace) -> tuple[list[str], list[float]]:
    """A table row's cells, and the ratios of the peers' times to ours."""
    count, train = len(grid.problems.C), grid.fold < 0
    sample = np.random.default_rng(0).choice(count, options.samples, replace=False).tolist()
    seconds, ours = timed(lambda: grid.solve(keep=sample))
    times: dict[str, list[float]] = {peer: [] for peer in options.peers}
    gains: dict[str, list[float]] = {peer: [] for peer in options.peers}
    for p in sample:
        K = grid.kernel(p)
        square = K[train]
        own = objective(square, (ours.alpha[p, 0] * grid.y)[train])
        for peer in options.peers:
            spent, beta = run_peer(peer, grid, p, K, options.cap)
            times[peer].append(spent)
            gains[peer] += [] if beta is None else [objective(square, beta) / own - 1]

    each = seconds / count
    cells = [f"{count:,}", f"{seconds:.2f} s", f"{1e3 * each:.3f} ms", str((~ours.converged).sum())]
    for spent, gain in zip(times.values(), gains.values(), strict=True):
        capped = f", {len(spent) - len(gain)} capped" if len(gain) < len(spent) else ""
        cells += [
            f"{1e3 * np.mean(spent):,.1f} ms{capped}",
            f"{np.mean(spent) / each:,.0f}× ± {sem(spent) / each:,.0f}",
            f"{min(gain):+.0e} to {max(gain):+.0e}" if gain else "none",
        ]
    return cells, [float(np.mean(spent)) / each for spent in times.values()]


def against_peers(options: argparse.Namespace) -> None:
    heads = [head for peer in options.peers for head in (PEERS[peer], "Ratio", "Its objective")]
    print(f"| Kernel | Data | Problems | Ours | A fit | Unconverged | {' | '.join(heads)} |")
    print("|---|---|" + "--:|" * (4 + len(heads)))
    for kernel in options.kernels:
        ratios = []
        for dataset in options.data:
            gammas = VALUES[:: options.every] if kernel == "gaussian" else [np.nan]
            grid = thesis_grid(dataset, VALUES, gammas)
            cells, row = compare(replace(grid, fold=np.where(grid.fold == 0, 0, -1)), options)
            ratios.append(row)
            print(f"| {kernel} | {dataset} | {' | '.join(cells)} |", flush=True)
        means = "".join(f" | **{mean:,.0f}×** | |" for mean in gmean(ratios))
        print(f"| {kernel} | geometric mean | | | | |{means}")


def with_threads(counts: list[int]) -> None:
    """Wall time, so nothing else may run. All five folds, since threads take whole chains."""
    grid = thesis_grid("adult", VALUES[2::6], [0.1, 1.0])
    print(f"Adult: {len(grid.problems.C):,} problems, five folds, {os.cpu_count()} processors.\n")
    print("| Threads | Wall time | Speed-up | Same decisions |\n|--:|--:|--:|---|")
    alone, first = timed(grid.solve, time.perf_counter)
    print(f"| 1 | {alone:.1f} s | | |", flush=True)
    for count in counts:
        seconds, found = timed(lambda count=count: grid.solve(threads=count), time.perf_counter)
        same = "yes" if np.array_equal(found.accepted, first.accepted) else "NO"
        print(f"| {count} | {seconds:.1f} s | {alone / seconds:.2f}× | {same} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    kernels = ["linear", "gaussian"]
    parser.add_argument("--data", nargs="+", default=["german", "arrhythmia", "compas", "adult"])
    parser.add_argument("--kernels", nargs="+", choices=kernels, default=kernels)
    parser.add_argument("--peers", nargs="+", choices=PEERS, default=["precomputed"])
    parser.add_argument("--samples", type=int, default=30, help="problems that a peer fits")
    parser.add_argument("--cap", type=float, default=1.5, help="seconds for a peer's fit")
    parser.add_argument("--every", type=int, default=1, metavar="N", help="take every Nth γ")
    parser.add_argument("--threads", nargs="+", type=int, help="time these against one thread")
    options = parser.parse_args()

    for name, gamma in (("primal", None), ("dual", 1.0)):
        seconds, _ = timed(lambda gamma=gamma: fit_svm(np.eye(2), [1, -1], C=1, gamma=gamma))
        print(f"Compiling the {name} method, or loading it from the cache: {seconds:.1f} s.")
    print()
    if options.threads:
        with_threads(options.threads)
    else:
        against_peers(options)


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
