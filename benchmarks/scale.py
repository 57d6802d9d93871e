"""How each study's time and memory grow with the rows, through the real workflow.

python benchmarks/scale.py [STUDY ...]
"""

import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
import yaml

ROWS = (30_000, 300_000)
_UPDATE = {
    "kind": "update",
    "old": {"model": "logistic", "rows": 500, "params": {"C": 0.1}},
    "methods": ["naive", "weighted", "hold"],
    "extra_weights": [1],
    "folds": 3,
}
_ROBUST = {"kind": "robust", "methods": ["erm", "rferm"], "rhos": [0, 0.25]}
STUDIES = {
    "update-trees": _UPDATE | {"new": {"model": "boosted_trees", "params": {"max_leaf_nodes": 15}}},
    "update-linear": _UPDATE | {"new": {"model": "linear_svm", "grid": {"C": [0.01, 1]}}},
    "update-kernel": _UPDATE
    | {"new": {"model": "rbf_svm", "params": {"C": 1, "gamma": 0.03}}, "methods": ["naive"]},
    "robust": _ROBUST | {"linear": {"C": [1]}},
    "poison": {"kind": "poison", "attacks": [{"kind": "margin", "share": 0.1}]},
}


def table(rows: int) -> pd.DataFrame:
    """Ten numeric inputs and two of text. No two rows are equal."""
    rng = np.random.default_rng(0)
    group = rng.random(rows) < 0.35
    X = rng.normal(size=(rows, 10)) + 0.5 * group[:, None] * (np.arange(10) < 3)
    merit = X[:, :6].sum(axis=1) / 2 + np.where(group, 0, 1) * X[:, 6] * X[:, 7]
    return (
        pd.DataFrame(X.round(4))
        .add_prefix("x")
        .assign(
            town=rng.choice(list("abcdefgh"), rows),
            job=rng.choice(list("pqrs"), rows),
            group=np.where(group, "b", "a"),
            label=np.where(merit + rng.normal(size=rows) > 0.5, "yes", "no"),
        )
    )


def measure(folder: Path, study: str, rows: int) -> tuple[float, float, float]:
    """Processor seconds in all and in the jobs' own work, and the largest process in GB."""
    dataset = {"path": f"{rows}.csv", "target": "label", "favourable": "yes", "sensitive": "group"}
    output = f"{study}-{rows}"
    studies = {"study": STUDIES[study] | {"datasets": "table"}}
    config = {"output": output, "datasets": {"table": dataset}, "studies": studies}
    (folder / "config.yaml").write_text(yaml.safe_dump(config))
    command = [Path(sys.executable).with_name("steadfair"), "run", "config.yaml", "--cores", "1"]
    with (folder / "printed.txt").open("w") as log:
        process = subprocess.Popen(command, cwd=folder, stdout=log, stderr=log)
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit((folder / "printed.txt").read_text())
    logs = "".join(log.read_text() for log in folder.glob(f"{output}/logs/*/*.log"))
    work = sum(map(float, re.findall(r"([\d.]+) to work", logs)))
    return usage.ru_utime + usage.ru_stime, work, usage.ru_maxrss / 1e6


def main(studies: list[str]) -> None:
    print("| Study | Seconds | Ratio | Of which the jobs' work | Ratio | Peak GB | Ratio |")
    print("|---|---|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        os.environ.setdefault("NUMBA_CACHE_DIR", str(folder / "numba"))
        for rows in (3000, *ROWS):
            table(rows).to_csv(folder / f"{rows}.csv", index=False)
        for study in studies:
            if "_svm" in str(STUDIES[study]):
                measure(folder, study, 3000)  # compiles the solver
            small, large = (measure(folder, study, rows) for rows in ROWS)
            cells = (f"{a:.3g} → {b:.3g} | {b / a:.1f}" for a, b in zip(small, large, strict=True))
            print(f"| {study} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main(sys.argv[1:] or list(STUDIES))
