"""A poison study's results as data frames, and the words that name them."""

import pandas as pd

from steadfair.report.parts import StudyResult

CASE = ["dataset", "notion", "attack", "clean_share"]


def detail(study: StudyResult, key: str) -> pd.DataFrame:
    """The records that each evaluation keeps under `key`, with their data set and seed."""
    return pd.json_normalize(study.details, key, ["dataset", "seed"])


def most_clean(frame: pd.DataFrame) -> pd.DataFrame:
    """The rows for each data set's largest clean set."""
    return frame[frame["clean_share"] == frame.groupby("dataset")["clean_share"].transform("max")]


def percent(share: float) -> str:
    return f"{100 * share:.3g}%"
