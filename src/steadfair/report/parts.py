"""What a study's section of the report is given, and what it is made of. All text is plain."""

import math
from dataclasses import dataclass, field
from typing import Any

import pandas as pd
from matplotlib.figure import Figure as Drawing

INTERVALS = (
    "Intervals are 95% intervals for one seed's test rows; over several seeds, their ends are "
    "averaged. ± and bands show the spread over seeds. Seeds share test rows, so it is not a "
    "confidence interval."
)


@dataclass(frozen=True)
class StudyResult:
    name: str
    config: dict[str, Any]  # the study's resolved config
    runs: pd.DataFrame  # runs.csv
    details: list[dict[str, Any]]  # each evaluation's `details`, with its `dataset` and `seed`
    datasets: dict[str, dict[str, Any]]  # name → Dataset.about

    @property
    def first_seed(self) -> int:
        return int(self.runs["seed"].iloc[0])

    @property
    def seeds(self) -> int:
        return int(self.runs["seed"].nunique())

    def records(self, key: str) -> pd.DataFrame:
        """The rows that every evaluation keeps under `key`, each with its other details."""

        def is_table(value: Any) -> bool:
            return isinstance(value, list) and all(isinstance(row, dict) for row in value)

        rows = [
            {name: value for name, value in details.items() if not is_table(value)} | row
            for details in self.details
            for row in details[key]
        ]
        return pd.json_normalize(rows)


@dataclass(frozen=True)
class Figure:
    name: str  # of its files in OUTPUT/STUDY/figures/
    drawing: Drawing
    caption: str
    alt: str


@dataclass(frozen=True)
class Table:
    name: str  # of its file in OUTPUT/STUDY/tables/
    cells: pd.DataFrame  # as text, ready to show
    caption: str
    labels: int = 1  # leading columns that name the row; the others are figures


@dataclass(frozen=True)
class Section:
    question: str
    # They open the report. Each has a line on which model to use, then one on what was found.
    findings: list[str]
    warnings: list[str] = field(default_factory=list)  # stand beside the findings
    figures: list[Figure] = field(default_factory=list)
    tables: list[Table] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)  # how to read the section


def number(value: float | None, digits: int = 3, signed: bool = False) -> str:
    if value is None or math.isnan(value):
        return "undefined"
    return f"{round(value, digits) + 0.0:{'+' if signed else ''}.{digits}f}".replace("-", "−")


def interval(value: float, low: float, high: float, signed: bool = False) -> str:
    if value is None or math.isnan(value):
        return "undefined"
    return f"{number(value, 3, signed)} ({number(low, 3, signed)} to {number(high, 3, signed)})"


def bracket(low: float, high: float, signed: bool = False) -> str:
    return f"95% interval {number(low, signed=signed)} to {number(high, signed=signed)}"


def mean_and_spread(values: pd.Series) -> str:
    """The mean over seeds, with their standard deviation where there are several."""
    if values.count() < 2:
        return number(values.mean())
    return f"{number(values.mean())} ± {number(values.std())}"
