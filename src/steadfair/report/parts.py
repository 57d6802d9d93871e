"""What a study's section of the report is made of. All text is plain."""

from dataclasses import dataclass, field

import pandas as pd
from matplotlib.figure import Figure as Drawing

from steadfair.report.numbers import number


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
    figures: list[Figure] = field(default_factory=list)
    tables: list[Table] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)  # how to read it, and the methods that ran
    trade_off: tuple[str, str] = ("gap", "accuracy")  # columns of runs.csv: x and y of a sweep


def mean_and_spread(values: pd.Series) -> str:
    """The mean over seeds, with their standard deviation where there are several."""
    if values.count() < 2:
        return number(values.mean())
    return f"{number(values.mean())} ± {number(values.std())}"
