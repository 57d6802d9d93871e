"""First guesses at what each column of a table is for, for the user to check."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from steadfair.core.errors import InputError, listing
from steadfair.core.limits import LIMITS
from steadfair.data.cells import Cells, is_text
from steadfair.data.groups import encode_groups
from steadfair.data.numbers import Reading
from steadfair.data.tables import to_frame
from steadfair.data.text import MISSING, NO, YES, canonical, categorise, find
from steadfair.data.times import parse_times

# Words in the names of columns.
_HARMS = "default defaulted churn fraud recid recidivism died death rejected denied bad"
_TARGETS = f"target label y class outcome truth approved repaid hired income {_HARMS}"
_SENSITIVE = "sex gender race ethnicity disability religion nationality group age marital"
_OLD = "old production prod champion current previous v1"
_NEW = "new candidate challenger v2"
_OUTPUTS = "pred prediction predicted proba probability production candidate champion challenger"
_MARKERS = "train training trained split fold trusted"
_IDENTIFIERS = "id uuid guid email phone ssn iban"
_GOOD = (*YES, "good", "approved", "accepted", "repaid", "paid", "hired", "pass", "positive")
_OUTPUT = "looks like a model's output"
_MOST_GROUPS = 12
_MOST_LABELS = 20


@dataclass(frozen=True)
class Outputs:
    """The columns of two models that were built elsewhere."""

    old: str
    new: str
    scores: str | None
    trained_on: str | None


@dataclass(frozen=True)
class Guess:
    rows: int
    target: str
    labels: tuple[str, ...]
    favourable: str
    sensitive: list[str]
    below: float | None  # where to cut a numeric sensitive column in two
    drop: dict[str, str]  # column → why
    time: str | None
    inputs: list[str]
    outputs: Outputs | None


def _words(column: str) -> list[str]:
    return re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", column).lower())


def _named(column: str, words: str) -> bool:
    return not set(_words(column)).isdisjoint(words.split())


def _spoilt(cells: Cells, at: int) -> bool:
    """Whether a column is mostly numbers but cannot be read as numbers."""
    if not is_text(cells.columns[at]):
        return False
    reading = Reading.of(cells.columns[at], cells.rows, "")
    return reading.holds_numbers() and not reading.marks()


def _check_header(cells: Cells, values: dict[str, tuple[str, ...]]) -> None:
    headings = {name: cells.header[at].strip() for at, name in cells.names().items()}
    repeated = [heading for name, heading in headings.items() if heading in values[name]]
    if len(repeated) > max(1, len(headings) / 2):
        raise InputError(
            f"{cells.path} seems to have no header: it starts with {listing(repeated, 4)}, as rows "
            "below do. Add a row of column names. If these are names, give --target."
        )


def _labels(values: tuple[str, ...]) -> tuple[str, ...]:
    """Beside two other labels, NA and its like mean that the label is not known."""
    known = tuple(value for value in values if canonical(value) not in MISSING)
    return known if len(known) > 1 else values


def _target(values: dict[str, tuple[str, ...]], sensitive: Sequence[str]) -> str:
    other_uses = f"old new {_OUTPUTS} {_MARKERS} {_SENSITIVE}"
    free = [name for name in values if name not in sensitive and not _named(name, other_uses)]
    binary = [name for name in free if len(_labels(values[name])) == 2]
    if not binary:
        raise InputError("No column looks like a label with two values. Name one with --target.")
    return ([name for name in binary if _named(name, _TARGETS)] or binary)[-1]


def _favourable(target: str, labels: tuple[str, ...], given: str | None) -> str:
    if not 2 <= len(labels) <= _MOST_LABELS:
        raise InputError(
            f"The target {target!r} must hold two labels, or a few that fall on two sides; "
            f"it holds {listing(labels) or 'none'}."
        )
    if given is None:
        words = NO if _named(target, _HARMS) else _GOOD
        return next((label for label in labels if canonical(label) in words), labels[-1])
    if (at := find(given, labels)) is None:
        raise InputError(f"--favourable is {given!r}, but {target!r} holds {listing(labels)}.")
    return labels[at]


def _sensitive(frame: pd.DataFrame, values: dict[str, tuple[str, ...]], free: list[str]) -> str:
    few = [name for name in free if 2 <= len(values[name]) <= _MOST_GROUPS]
    numeric = [name for name in free if len(values[name]) > 1 and frame[name].dtype == float]
    named = (name for word in _SENSITIVE.split() for name in few + numeric if _named(name, word))
    if (choice := next(named, few[0] if few else None)) is None:
        raise InputError("No column looks like a group. Name one with --sensitive.")
    return choice


def _cut(column: pd.Series) -> float | None:
    """The median of a numeric column with too many values to be groups, but above its least."""
    if column.dtype != float or column.nunique() <= _MOST_GROUPS:
        return None
    return float(max(column.median(), column[column > column.min()].min()))


def _holds_dates(column: pd.Series) -> bool:
    if column.dtype == float:
        return False
    try:
        parse_times(column.dropna().head(1000), "")
    except InputError:
        return False
    return True


def _is_identifier(name: str, column: pd.Series, distinct: int) -> bool:
    known = column.count()
    if _named(name, _IDENTIFIERS) and distinct > min(50, known / 2):
        return True
    if column.dtype == float:
        return distinct == known > 20 and bool((np.diff(np.sort(column.dropna())) == 1).all())
    return distinct > max(20, known / 2)


def _is_prediction(name: str, column: pd.Series, target: pd.Series) -> bool:
    """Whether a column holds the target's labels, and is named as a model or follows the target."""
    (codes, names), (truth, labels) = categorise(column), categorise(target)
    keys = list(map(canonical, _labels(labels)))
    if list(map(canonical, names)) != keys:
        return False
    if _named(name, _OUTPUTS) or set(_words(name)) <= set(f"{_OLD} {_NEW} model y".split()):
        return True
    return column.dtype != float and bool(np.corrcoef(codes, truth)[0, 1] > 0.4)


def _gives_away(column: pd.Series, target: pd.Series) -> bool:
    """Whether a column of two values all but equals the target, or its opposite."""
    (codes, names), truth = categorise(column), categorise(target)[0]
    return len(names) == 2 and abs(np.corrcoef(codes, truth)[0, 1]) > 0.9


def _outputs(frame: pd.DataFrame, predictions: list[str]) -> Outputs | None:
    """Only names tell the old model from the new, so without them there is no guess."""
    old, new = ([name for name in predictions if _named(name, words)] for words in (_OLD, _NEW))
    if len(old) != 1 or len(new) != 1 or old == new:
        return None
    scores = (
        name
        for name, column in frame.items()
        if _named(str(name), _NEW) and _named(str(name), "score scores prob proba probability")
        if column.dtype == float and column.between(0, 1).all()
    )
    marks = (
        name
        for name in frame
        if _named(name, "train training trained")
        if {canonical(value) for value in frame[name].dropna().unique()} <= {*YES, *NO}
    )
    return Outputs(old[0], new[0], next(map(str, scores), None), next(marks, None))


def _why_dropped(name: str, column: pd.Series, distinct: int) -> str | None:
    if distinct < 2:
        return "has only one value" if distinct else "is empty"
    if _holds_dates(column):
        return "holds dates"
    if _is_identifier(name, column, distinct):
        return "looks like an identifier"
    if column.dtype != float and distinct > LIMITS["categories"]:
        return f"has {distinct:,} categories"
    if distinct == 2 and _named(name, _MARKERS):
        return "seems to mark rows, not describe them"
    scored = _named(name, "old new") and _named(name, "score scores prob")
    return _OUTPUT if scored or _named(name, _OUTPUTS) else None


def guess_roles(
    cells: Cells,
    target: str | None,
    favourable: str | None,
    sensitive: Sequence[str],
    decimal: str | None,
) -> Guess:
    """Guess whichever of the target, its favourable label and the groups was not given."""
    names = cells.names()
    target = target and names[cells.position(target)]
    sensitive = [names[cells.position(name)] for name in sensitive]
    spoilt = [name for at, name in names.items() if _spoilt(cells, at)]
    frame = to_frame(cells, text=spoilt, decimal=decimal)
    text = to_frame(cells, text=list(frame), others=False)
    values = {name: categorise(text[name])[1] for name in frame}

    if not target:
        _check_header(cells, values)
        target = _target(values, sensitive)
    labels = _labels(values[target])
    favourable = _favourable(target, labels, favourable)
    if target in sensitive:
        raise InputError(f"Column {target!r} cannot be both the target and a group.")
    others = [name for name in frame if name not in (target, *sensitive)]
    predictions = [name for name in others if _is_prediction(name, frame[name], text[target])]
    drop = {
        name: why for name in others if (why := _why_dropped(name, frame[name], len(values[name])))
    }
    copies = (name for name in others if _gives_away(frame[name], text[target]))
    drop |= dict.fromkeys(copies, "nearly copies the target")
    drop |= dict.fromkeys(predictions, _OUTPUT)
    drop |= {
        name: "mixes numbers and words; correct the cells to use it"
        for name in spoilt
        if name in others
    }
    free = [name for name in others if name not in drop]
    sensitive = sensitive or [_sensitive(frame, values, free)]
    below = _cut(frame[sensitive[0]]) if len(sensitive) == 1 else None
    if below is None and len(encode_groups(text[sensitive]).names) < 2:
        raise InputError(f"The rows fall in fewer than two groups of {listing(sensitive)}.")
    inputs = [name for name in free if name not in sensitive]
    outputs = _outputs(frame[others], predictions)
    if not inputs and outputs is None:
        raise InputError(
            f"{cells.path} has no column left to train on. For a table that holds only "
            "predictions, use `steadfair audit`."
        )
    return Guess(
        rows=int((text[target].notna() & text[sensitive].notna().all(axis=1)).sum()),
        target=target,
        labels=labels,
        favourable=favourable,
        sensitive=sensitive,
        below=below,
        drop=drop,
        time=next((name for name, why in drop.items() if why == "holds dates"), None),
        inputs=inputs,
        outputs=outputs,
    )
