"""A robust study's cases."""

from typing import Any

import pandas as pd

from steadfair.report.parts import StudyResult

CASE = ["dataset", "notion", "model"]


def matching(frame: pd.DataFrame, run: Any, *keys: str) -> pd.DataFrame:
    """The rows that share the run's data set, seed and notion, and these further keys."""
    wanted = {key: getattr(run, key) for key in ("dataset", "seed", "notion", *keys)}
    return frame[(frame[list(wanted)] == pd.Series(wanted)).all(axis=1)]


def radius(study: StudyResult) -> str:
    return f"ρ = {study.config['train_rho']:g}"
