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
from sklearn.metrics import roc_auc_score

from steadfair import audit_update

ROWS = 1_000_000
ATTRIBUTES = {"sex": 2, "age": 4, "region": 8}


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


def release(rows: int) -> pd.DataFrame:
    """Two models' scores, and three attributes of 2, 4 and 8 groups."""
    rng = np.random.default_rng(0)
    merit = rng.normal(size=rows)
    old, new, luck = (merit + noise * rng.normal(size=rows) for noise in (1, 0.6, 0.7))
    table = pd.DataFrame({"truth": (luck > -0.8) * 1, "old": old, "new": new})
    for name, groups in ATTRIBUTES.items():
        table[name] = np.array([f"{name} {at}" for at in range(groups)])[
            rng.integers(groups, size=rows)
        ]
    return table


def with_fairlearn(table: pd.DataFrame, codes: dict[str, np.ndarray]) -> dict[tuple, pd.DataFrame]:
    """A MetricFrame for each attribute and model, with no intervals.

    Rates written in NumPy, on groups that are already numbered, are the fastest use of it.
    """
    metrics = {
        "acceptance_rate": lambda y, score: np.mean(score >= 0),
        "true_positive_rate": lambda y, score: np.mean(score[y == 1] >= 0),
        "false_positive_rate": lambda y, score: np.mean(score[y == 0] >= 0),
        "auc": roc_auc_score,
    }
    return {
        (name, model): MetricFrame(
            metrics=metrics, y_true=table.truth, y_pred=table[model], sensitive_features=groups
        ).by_group
        for name, groups in codes.items()
        for model in ("old", "new")
    }


def against_fairlearn(table: pd.DataFrame) -> None:
    def ours() -> Any:
        columns, groups = (table.truth, table.old, table.new), table[[*ATTRIBUTES]]
        options = {"favourable": 1, "accept": "at_least:0", "max_gap": 0.02}
        return audit_update(*columns, sensitive_features=groups, each=True, **options)

    groups = {each.name: each.groups for each in ours().attributes}  # the first call imports SciPy
    seconds = float(np.median([timed(ours)[0] for _ in range(3)]))
    codes = {name: pd.factorize(table[name], sort=True)[0] for name in ATTRIBUTES}
    peer, frames = timed(lambda: with_fairlearn(table, codes))
    for (name, model), frame in frames.items():
        found = [[getattr(getattr(group, key), model) for key in frame] for group in groups[name]]
        np.testing.assert_allclose(found, frame)
    print(f"| {len(table):,} rows, three attributes | CPU seconds | Ratio |\n|---|---:|---:|")
    print(f"| `audit_update`, with intervals and a verdict | {seconds:.2f} | 1 |")
    print(f"| `MetricFrame`, with neither | {peer:.1f} | {peer / seconds:.0f} |\n")


# A child's peak memory starts from its parent's, so a small parent stands between.
_MEASURED = """
import resource, subprocess, sys
subprocess.run([sys.executable, "-c", "from steadfair.cli import main; main()", *sys.argv[1:]])
used = resource.getrusage(resource.RUSAGE_CHILDREN)
print(used.ru_utime + used.ru_stime, used.ru_maxrss, file=sys.stderr)
"""


def from_file(path: Path, rows: int, *options: str) -> tuple[float, float]:
    """CPU seconds and peak GB of the whole command, start-up included."""
    columns = [word for name in ("truth", "old", "new", "group") for word in (f"--{name}", name)]
    command = [sys.executable, "-c", _MEASURED, "audit", str(path), *columns, "--format", "json"]
    done = subprocess.run([*command, *options], capture_output=True, text=True, check=True)
    assert json.loads(done.stdout)["rows"] == rows
    seconds, peak = map(float, done.stderr.split())
    return seconds, peak / (1e9 if sys.platform == "darwin" else 1e9 / 1024)


def growth(table: pd.DataFrame) -> None:
    words = table.assign(**{c: np.where(table[c], "yes", "no") for c in ("truth", "old", "new")})
    header, *body = words.to_csv(index_label="id", lineterminator="\n").splitlines(keepends=True)
    print("| Rows in a CSV file | CPU seconds | Peak GB | With `--person none` | Peak GB |")
    print("|---:|---:|---:|---:|---:|")
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "predictions.csv"
        for copies in 1, 10:
            with path.open("w") as file:
                file.write(header)
                # Each copy's ids get a prefix: repeated ones would be taken for persons.
                file.writelines(f"{copy}-{line}" for copy in range(copies) for line in body)
            rows = copies * ROWS
            figures = *from_file(path, rows), *from_file(path, rows, "--person", "none")
            print(f"| {rows:,} | {' | '.join(f'{each:.2f}' for each in figures)} |")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=ROWS, help="for the comparison with Fairlearn")
    against_fairlearn(release(parser.parse_args().rows))
    growth(predictions(ROWS))
