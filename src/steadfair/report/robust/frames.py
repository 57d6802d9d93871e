"""What the figures and tables of a robust study share."""

import pandas as pd

from steadfair.robust.config import RobustStudy
from steadfair.robust.methods import METHODS


def radius(study: RobustStudy) -> str:
    return f"ρ = {study.train_rho:g}"


def as_trained(study: RobustStudy, runs: pd.DataFrame) -> pd.DataFrame:
    """Each of our models' runs at the radius that it trained at."""
    radii = {name: study.train_rho * method.robust for name, method in METHODS.items()}
    return runs[runs["rho"] == runs["method"].map(radii)]
