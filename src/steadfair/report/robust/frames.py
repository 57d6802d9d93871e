"""A robust study's details as tables."""

import pandas as pd

from steadfair.report.parts import StudyResult

CASE = ["dataset", "notion", "model"]


def gathered(study: StudyResult, part: str) -> pd.DataFrame:
    """`headlines` (the runs at the training radius), `groups` or `changes`, of every seed."""
    shared = ("dataset", "seed", "test_rows", "constant_accuracy", "train_constant_accuracy")
    rows = [
        {key: details[key] for key in shared} | row
        for details in study.details
        for row in details[part]
    ]
    return pd.json_normalize(rows)


def radius(study: StudyResult) -> str:
    return f"ρ = {study.config['train_rho']:g}"
