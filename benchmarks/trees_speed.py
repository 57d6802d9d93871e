"""Our booster beside scikit-learn's on one thread."""

import argparse
from collections.abc import Callable
from pathlib import Path
from time import process_time
from typing import Any

from scipy.special import expit
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.metrics import log_loss
from threadpoolctl import threadpool_limits
from trees_data import CREDIT, encoded, tables

from steadfair.trees.boost import fit_trees


def timed(function: Callable[..., Any], *args: Any, **named: Any) -> tuple[float, Any]:
    """The best processor time of three, and the result."""
    times = []
    for _ in range(3):
        start = process_time()
        result = function(*args, **named)
        times.append(process_time() - start)
    return min(times), result


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("credit", type=Path, help=CREDIT)
    print("| Table | Rows | Fit, ms | Times faster | Test log-loss: ours, theirs |")
    print("|---" + "|---:" * 4 + "|")
    for name, data in tables(parser.parse_args().credit):
        encoder, train, test = encoded(data, 0, codes=True)
        codes = encoder.holds("codes")
        peer = HistGradientBoostingClassifier(
            max_leaf_nodes=15,
            l2_regularization=1.0,
            early_stopping=False,
            categorical_features=codes if codes.any() else None,
        )
        spent, ours = timed(fit_trees, train.X, train.y, categorical=codes)
        fitting = timed(peer.fit, train.X, train.y)[0] / spent
        losses = [log_loss(test.y, expit(f(test.X))) for f in (ours.score, peer.decision_function)]
        print(
            f"| {name} | {len(train):,} | {1000 * spent:.0f} | {fitting:.1f} | "
            f"{losses[0]:.4f}, {losses[1]:.4f} |"
        )


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
