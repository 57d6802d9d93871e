"""The time for one fold of the thesis's grid, against SVC and scikit-learn-intelex.

We solve the grid in order. Each peer fits a seeded random sample of the same problems, and scores
the held-out rows. One function computes every solver's dual objective.
"""

import argparse
import multiprocessing
import signal
import time
from collections.abc import Callable
from dataclasses import dataclass
from multiprocessing.connection import Connection
from typing import Any

import numpy as np
import sklearn.svm
import sklearnex.svm
from daal4py import daalinit
from scipy.spatial.distance import cdist
from scipy.stats import gmean
from threadpoolctl import threadpool_limits
from tuning_data import planned, result

from steadfair.data.dataset import Dataset
from steadfair.data.splits import Split
from steadfair.svm.fit import fit_svm
from steadfair.svm.grid import Problems, validate_grid
from steadfair.update.grid import Candidates, lattice
from steadfair.update.search import Rows
from steadfair.update.trainer import make_trainer, update_folds

PEERS = {
    "SVC": sklearn.svm.SVC,
    "SVC, precomputed": sklearn.svm.SVC,
    "intelex": sklearnex.svm.SVC,
}


@dataclass(frozen=True)
class Fold:
    rows: Rows
    boosts: np.ndarray
    problems: Problems

    def weights(self, p: int) -> np.ndarray:
        boost, extra = self.problems.boost[p], self.problems.extra[p]
        return 1 + extra * self.boosts[boost][self.rows.fold < 0]

    def kernel(self, p: int) -> np.ndarray:
        """Between all rows and the training rows."""
        X, gamma = self.rows.X, self.problems.gamma[p]
        train = X[self.rows.fold < 0]
        return X @ train.T if np.isnan(gamma) else np.exp(-gamma * cdist(X, train, "sqeuclidean"))


def first_fold(study: str, dataset: str, gamma_step: int) -> Fold:
    fit = planned(study, dataset, seed=0).upstream("fit")[0]
    data = Dataset.from_tree(result(fit.upstream("data")[0]))
    split, old = Split(**result(fit.upstream("split")[0])), result(fit.upstream("old")[0])
    trainer = make_trainer(fit.settings["model"], data, split)
    fold = np.where(update_folds(data, split, 5, old["rows"]) == 0, 0, -1)
    X, y, groups = trainer.inputs(split.train), data.y[split.train], data.groups[split.train]
    rows = Rows(X, y, groups, old["train"]["accepted"], fold)
    boosts = np.vstack([rows.boosts("weighted", notion) for notion in ("dp", "eo")])
    grid, extras = trainer.learner.grid, fit.upstream("weights")[0].settings["extra_weights"]
    points = lattice(grid.shape)
    points = points[points[:, -1] % gamma_step == 0]
    every = Candidates.joined(
        [Candidates.plain(points), Candidates.product(points, range(len(boosts)), extras)]
    )
    C, gamma = (grid.values(name, every.point, np.nan) for name in ("C", "gamma"))
    return Fold(rows, boosts, Problems(C, gamma, every.boost, every.extra))


def timed(work: Callable[[], Any]) -> tuple[float, Any]:
    start = time.process_time()
    value = work()
    return time.process_time() - start, value


def fit_peer(peer: str, fold: Fold, p: int, K: np.ndarray, cap: float, pipe: Connection) -> None:
    """In a child process, which the timer ends after `cap` processor seconds."""
    rows, gamma, train = fold.rows, fold.problems.gamma[p], fold.rows.fold < 0
    kernel = {"kernel": "linear"} if np.isnan(gamma) else {"gamma": gamma}
    PEERS[peer](**kernel).fit(np.eye(4), [1, -1, 1, -1]).decision_function(np.eye(4))  # warm up
    X, kernel = (K, {"kernel": "precomputed"}) if "precomputed" in peer else (rows.X, kernel)
    known, held = X[train], X[~train]
    model = PEERS[peer](C=fold.problems.C[p], cache_size=1500, **kernel)
    signal.setitimer(signal.ITIMER_PROF, cap)
    seconds, _ = timed(
        lambda: model.fit(known, rows.y[train], fold.weights(p)).decision_function(held)
    )
    signal.setitimer(signal.ITIMER_PROF, 0)
    beta = np.zeros(train.sum())
    beta[model.support_] = model.dual_coef_[0]
    pipe.send((seconds, beta))


def run_peer(peer: str, fold: Fold, p: int, K: np.ndarray, cap: float) -> tuple[float, Any]:
    """Its time and solution, or the cap and None."""
    receiver, sender = multiprocessing.Pipe(duplex=False)
    arguments = (peer, fold, p, K, cap, sender)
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


def compare(fold: Fold, samples: int, cap: float) -> tuple[list[str], list[float]]:
    """A table row's cells, and the ratios of the peers' times to ours."""
    rows, count, train = fold.rows, len(fold.problems.C), fold.rows.fold < 0
    sample = np.random.default_rng(0).choice(count, samples, replace=False).tolist()
    seconds, ours = timed(
        lambda: validate_grid(rows.X, rows.y, rows.fold, fold.boosts, fold.problems, keep=sample)
    )
    times: dict[str, list[float]] = {peer: [] for peer in PEERS}
    gains: dict[str, list[float]] = {peer: [] for peer in PEERS}
    for p in sample:
        K = fold.kernel(p)
        square = K[train]
        own = objective(square, (ours.alpha[p, 0] * rows.y)[train])
        for peer in PEERS:
            spent, beta = run_peer(peer, fold, p, K, cap)
            times[peer].append(spent)
            gains[peer] += [] if beta is None else [objective(square, beta) / own - 1]

    ratios = [float(np.mean(times[peer])) * count / seconds for peer in PEERS]
    cells = [f"{count:,}", f"{seconds:.2f} s", f"{1e3 * seconds / count:.3f} ms"]
    cells.append(str((~ours.converged).sum()))
    for peer, ratio in zip(PEERS, ratios, strict=True):
        capped = samples - len(gains[peer])
        note = f", {capped} capped" if capped else ""
        cells.append(f"{1e3 * np.mean(times[peer]):,.0f} ms, {ratio:,.0f}×{note}")
        cells.append(
            f"{min(gains[peer]):+.0e} to {max(gains[peer]):+.0e}" if gains[peer] else "none"
        )
    return cells, ratios


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", nargs="+", default=["german", "arrhythmia", "compas", "adult"])
    parser.add_argument("--samples", type=int, default=12, help="problems that a peer fits")
    parser.add_argument("--cap", type=float, default=1.5, help="seconds for a peer's fit")
    parser.add_argument("--whole", action="store_true", help="every γ on Adult, not every fourth")
    options = parser.parse_args()

    two = np.eye(2), np.array([1, -1])
    linear, _ = timed(lambda: fit_svm(*two, C=1))
    gaussian, _ = timed(lambda: fit_svm(*two, C=1, gamma=1))
    print(f"Compiling, or loading from the cache: primal {linear:.1f} s, dual {gaussian:.1f} s.\n")
    heads = [head for peer in PEERS for head in (peer, "Its objective")]
    print(f"| Kernel | Data | Problems | Ours | A fit | Unconverged | {' | '.join(heads)} |")
    print("|---|---|" + "--:|" * (4 + len(heads)))
    for study in ("linear", "gaussian"):
        ratios = []
        for dataset in options.data:
            thinned = (study, dataset) == ("gaussian", "adult") and not options.whole
            fold = first_fold(study, dataset, gamma_step=4 if thinned else 1)
            cells, row = compare(fold, options.samples, options.cap)
            ratios.append(row)
            print(f"| {study} | {dataset} | {' | '.join(cells)} |", flush=True)
        means = " | | ".join(f"**{mean:,.0f}×**" for mean in gmean(ratios))
        print(f"| {study} | geometric mean | | | | | {means} | |")
    print(
        f"\nPeers: the mean time of {options.samples} fits, and its ratio to ours. A capped fit "
        f"counts as {options.cap:g} s, so that ratio is a lower bound. Objective: the range of a "
        "peer's dual objective over ours, less 1; below 0 ours is better."
    )


if __name__ == "__main__":
    daalinit(1)
    with threadpool_limits(1):
        main()
