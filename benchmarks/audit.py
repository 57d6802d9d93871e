"""Speed of the audit against Fairlearn's MetricFrame, and its growth with the rows of a file."""

import argparse
import json
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from fairlearn.metrics import MetricFrame

from steadfair import audit_update

ROWS = 1_000_000
RESAMPLES = 100


def predictions(rows: int) -> pd.DataFrame:
    rng = np.random.default_rng(0)
    group, truth = rng.integers(8, size=rows), rng.integers(2, size=rows)
    old = truth ^ (rng.random(rows) < 0.2)
    new = old ^ (rng.random(rows) < np.where(old == truth, 0.03 + 0.005 * group, 0.4))
    names = np.array([f"group {at}" for at in range(8)])
    return pd.DataFrame({"truth": truth, "old": old, "new": new, "group": names[group]})


def timed(work: Callable[[], Any]) -> tuple[float, Any]:
    start = time.process_time()
    result = work()
    return time.process_time() - start, result


def with_fairlearn(table: pd.DataFrame, resamples: int | None) -> pd.Series:
    """Each group's flip rate and the gap, with intervals. Only old-correct rows are resampled."""
    right = table[table.old == table.truth]
    frame = MetricFrame(
        metrics=lambda truth, new: np.mean(np.asarray(truth) != np.asarray(new)),
        y_true=right.truth,
        y_pred=right.new,
        sensitive_features=right.group,
        n_boot=resamples,
        ci_quantiles=[0.025, 0.975] if resamples else None,
        random_state=0,
    )
    return frame.by_group


def against_fairlearn(table: pd.DataFrame, resamples: int) -> None:
    def ours() -> Any:
        return audit_update(table.truth, table.old, table.new, sensitive_features=table.group)

    audit = ours()  # the first call imports SciPy
    seconds = float(np.median([timed(ours)[0] for _ in range(5)]))
    peer, flip_rates = timed(lambda: with_fairlearn(table, resamples))
    np.testing.assert_allclose([group.flip_rate for group in audit.groups], flip_rates)
    peers = {f"{resamples} resamples": peer}
    if resamples != RESAMPLES:
        fixed, _ = timed(lambda: with_fairlearn(table, None))
        peers[f"{RESAMPLES} resamples, extrapolated"] = (
            fixed + (peer - fixed) * RESAMPLES / resamples
        )
    print(f"| {ROWS:,} rows, 8 groups | CPU seconds | Ratio |\n|---|---:|---:|")
    print(f"| `audit_update` | {seconds:.3f} | 1 |")
    for how, cost in peers.items():
        print(f"| `MetricFrame`, {how} | {cost:.1f} | {cost / seconds:,.0f} |")
    print()


# A child's peak memory starts from its parent's, so a small parent stands between.
_MEASURED = """
import resource, subprocess, sys
subprocess.run([sys.executable, "-c", "from steadfair.cli import main; main()", *sys.argv[1:]])
used = resource.getrusage(resource.RUSAGE_CHILDREN)
print(used.ru_utime + used.ru_stime, used.ru_maxrss, file=sys.stderr)
"""


def from_file(path: Path, rows: int) -> tuple[float, float]:
    """CPU seconds and peak GB of the whole command, start-up included."""
    columns = [word for name in ("truth", "old", "new", "group") for word in (f"--{name}", name)]
    command = [sys.executable, "-c", _MEASURED, "audit", str(path), *columns, "--format", "json"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    assert json.loads(done.stdout)["rows"] == rows
    seconds, peak = map(float, done.stderr.split())
    return seconds, peak / (1e9 if sys.platform == "darwin" else 1e9 / 1024)


def growth(table: pd.DataFrame) -> None:
    words = table.assign(**{c: np.where(table[c], "yes", "no") for c in ("truth", "old", "new")})
    header, body = words.to_csv(index_label="id", lineterminator="\n").split("\n", 1)
    print("| `steadfair audit`, rows in a CSV file | CPU seconds | Ratio | Peak GB |")
    print("|---|---:|---:|---:|")
    with tempfile.TemporaryDirectory() as folder:
        path, first = Path(folder) / "predictions.csv", None
        for copies in 1, 10:
            with path.open("w") as file:
                file.writelines([header, "\n", *[body] * copies])
            seconds, peak = from_file(path, copies * ROWS)
            first = first or seconds
            print(f"| {copies * ROWS:,} | {seconds:.2f} | {seconds / first:.1f} | {peak:.2f} |")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--resamples", type=int, default=5, help="to run; 100 takes minutes")
    resamples = parser.parse_args().resamples
    table = predictions(ROWS)
    against_fairlearn(table, resamples)
    growth(table)
