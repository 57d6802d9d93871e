"""A poison study's results as data frames, and the words that name them."""

import pandas as pd

CASE = ["dataset", "notion", "attack", "clean_share"]


def most_clean(frame: pd.DataFrame) -> pd.DataFrame:
    """The rows for each data set's largest clean set."""
    return frame[frame["clean_share"] == frame.groupby("dataset")["clean_share"].transform("max")]


def percent(share: float) -> str:
    return f"{100 * share:.3g}%"
