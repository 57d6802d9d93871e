"""A robust study's details as tables."""

from typing import Any

import pandas as pd

from steadfair.report.parts import StudyResult

CASE = ["dataset", "notion", "model"]
_PARTS = ("headlines", "groups", "changes")


def gathered(study: StudyResult, part: str) -> pd.DataFrame:
    """`headlines` (the runs at the training radius), `groups` or `changes`, of every seed."""
    rows = [
        {key: value for key, value in details.items() if key not in _PARTS} | row
        for details in study.details
        for row in details[part]
    ]
    return pd.json_normalize(rows)


def matching(frame: pd.DataFrame, run: Any, *keys: str) -> pd.DataFrame:
    """The rows that share the run's data set, seed and notion, and these further keys."""
    wanted = {key: getattr(run, key) for key in ("dataset", "seed", "notion", *keys)}
    return frame[(frame[list(wanted)] == pd.Series(wanted)).all(axis=1)]


def radius(study: StudyResult) -> str:
    return f"ρ = {study.config['train_rho']:g}"
