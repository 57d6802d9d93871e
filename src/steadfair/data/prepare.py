"""From a table and its data set's settings to labels, groups and input columns."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from steadfair.core.errors import InputError, listing, suggestion
from steadfair.core.fingerprint import file_digest
from steadfair.core.limits import check_limit
from steadfair.data.builtin import builtin_table
from steadfair.data.dataset import Categories, Column, Dataset, Labels, Table
from steadfair.data.frames import as_categories, as_column, as_numbers
from steadfair.data.groups import encode_groups
from steadfair.data.synthetic import synthetic_table
from steadfair.data.tables import Layout, parse_times, read_table
from steadfair.data.text import MISSING, find, yes_no

Settings = dict[str, Any]
_RESERVED = ("text", "numbers", "marks", "times")
_LAYOUT = ("header_row", "separator", "decimal", "sheet", "charset")


def _bands(settings: Settings) -> bool:
    return any(isinstance(rule, dict) for _, rule in settings["groups"] or ())


def load_frame(settings: Settings, content: bytes = b"") -> pd.DataFrame:
    """The data set's table. `content` is a built-in's raw file."""
    if settings["builtin"] == "synthetic":
        return synthetic_table(settings["size"])
    if settings["builtin"]:
        return builtin_table(settings["builtin"], content)
    path = Path(settings["path"])
    numbers = settings["numbers"] + (settings["sensitive"] if _bands(settings) else [])
    text = [settings["target"], *settings["sensitive"], *settings["text"], *settings["marks"]]
    text += settings["times"] + ([] if settings["everything"] else settings["drop"])
    present = [*(settings["features"] or []), *settings["drop"]]
    frame = read_table(
        path,
        text=[name for name in dict.fromkeys(text) if name not in numbers],
        numbers=numbers,
        present=[name for name in dict.fromkeys(present) if name not in text + numbers],
        others=settings["everything"] or not settings["features"],
        layout=Layout(*(settings[key] for key in _LAYOUT)),
    )
    if file_digest(path) != settings["sha256"]:
        raise InputError(f"{path} changed after the run began. Start the run again.")
    return frame


def _places(values: list[str], column: Categories, key: str, name: str) -> list[int]:
    places = []
    for value in values:
        place = find(value, column.names)
        if place is None:
            raise InputError(
                f"`{key}` names {value!r}, but column {name!r} holds {listing(column.names)}."
            )
        places.append(place)
    return places


def _outcomes(frame: pd.DataFrame, settings: Settings) -> tuple[np.ndarray, Labels]:
    """+1, −1, or 0 where the label is empty."""
    name, other = settings["target"], settings["unfavourable"]
    target = as_categories(frame[name])
    good = _places(settings["favourable"], target, "favourable", name)
    rest = sorted(set(range(len(target.names))) - set(good))
    listed = _places(other, target, "unfavourable", name) if isinstance(other, list) else []
    # Exports spell an unknown outcome NA or NULL. It is a label if listed, or the only other one.
    rest = [place for place in rest if place in listed or target.keys[place] not in MISSING] or rest
    bad = listed or rest
    if not rest:
        raise InputError(f"Column {name!r} holds only favourable labels: {listing(target.names)}.")
    if set(bad) != set(rest) or (other is None and len(rest) > 1):
        raise InputError(
            f"Column {name!r} holds {listing(target.names)}. List each label once, under "
            "`favourable` or `unfavourable`, or give `unfavourable: rest`."
        )
    words = [" or ".join(target.names[place] for place in side) for side in (good, rest)]
    labels = Labels(
        words[0],
        words[1] if len(rest) <= 3 else f"not {words[0]}",
        [target.keys[place] for place in good],
        [target.keys[place] for place in rest],
    )
    signs = dict.fromkeys(labels.favourable_keys, 1.0) | dict.fromkeys(
        labels.unfavourable_keys, -1.0
    )
    return target.lookup(signs, 0.0), labels


def _groups(frame: pd.DataFrame, settings: Settings) -> tuple[np.ndarray, list[str]]:
    """A code for each row, −1 where it has no group."""
    if settings["groups"] is None:
        groups = encode_groups(frame[settings["sensitive"]])
        return groups.codes, list(groups.names)
    (name,) = settings["sensitive"]
    values = as_categories(frame[name])
    codes = np.full(len(frame), -1)
    rules = [rule for _, rule in settings["groups"]]
    for code in sorted(range(len(rules)), key=lambda code: rules[code] == "rest"):
        rule = rules[code]
        if rule == "rest":
            member = values.codes >= 0
        elif isinstance(rule, dict):
            member = as_numbers(frame[name]) < rule["below"]
        else:
            member = np.isin(values.codes, _places(rule, values, "groups", name))
        codes[member & (codes < 0)] = code
        if not (codes == code).any():
            raise InputError(f"No row of {name!r} falls in group {settings['groups'][code][0]!r}.")
    return codes, [group for group, _ in settings["groups"]]


def _input_names(frame: pd.DataFrame, settings: Settings) -> list[str]:
    barred = {settings["target"], *settings["drop"]}
    barred |= {name for key in _RESERVED for name in settings[key]}
    if not settings["use_sensitive"]:
        barred |= set(settings["sensitive"])
    names = dict.fromkeys([*(settings["features"] or frame.columns), *settings["sensitive"]])
    return [name for name in names if name not in barred]


def _check_input(name: str, column: Column, named: bool) -> None:
    advice = "If it is an identifier, a date or free text, list it under `drop`."
    if isinstance(column, Categories):
        check_limit("categories", len(column.keys), f"Column {name!r}", advice)
        unique = len(column.keys) > max(50, 0.5 * len(column.codes))
    else:
        unique = len(column) > 50 and bool((np.diff(np.sort(column)) == 1).all())
    if unique and not named:
        raise InputError(
            f"Column {name!r} looks like an identifier: hardly any two rows share a value. "
            "List it under `drop`, or under `features` to use it all the same."
        )


def prepare(frame: pd.DataFrame, settings: Settings) -> Dataset:
    """Rows without a label or a group are dropped and counted."""
    named = [settings["target"], *settings["sensitive"], *(settings["features"] or [])]
    for name in named + [name for key in (*_RESERVED, "drop") for name in settings[key]]:
        if name not in frame.columns:
            raise InputError(f"There is no column {name!r}. {suggestion(name, frame.columns)}")

    if any(settings["target"] in settings[key] for key in _RESERVED):
        raise InputError(f"Column {settings['target']!r} is the target, and can be nothing else.")

    y, labels = _outcomes(frame, settings)
    codes, group_names = _groups(frame, settings)
    keep = (y != 0) & (codes >= 0)
    present, groups = np.unique(codes[keep], return_inverse=True)
    if len(present) < 2:
        raise InputError(
            f"The labelled rows fall in fewer than two groups of {listing(settings['sensitive'])}."
        )
    about = {
        "target": settings["target"],
        "sensitive": settings["sensitive"],
        "rows": int(keep.sum()),
        "rows_without_group": int((codes < 0).sum()),
        "rows_without_label": int(((y == 0) & (codes >= 0)).sum()),
        "groups": [
            {
                "name": name,
                "rows": int((keep & (codes == code)).sum()),
                "rows_without_label": int(((y == 0) & (codes == code)).sum()),
            }
            for code, name in enumerate(group_names)
        ],
        "favourable": labels.favourable,
        "source": settings["builtin"] or settings["path"],
        "sha256": settings["sha256"],
        "credit": settings["credit"],
    }

    frame = frame[keep]
    inputs = _input_names(frame, settings)
    kept = frame.columns.drop(settings["target"]) if settings["everything"] else inputs
    coded = [] if _bands(settings) else settings["sensitive"]
    columns = {name: as_column(frame[name], "text" if name in coded else "any") for name in kept}
    about["inputs"] = inputs
    for name in inputs:
        _check_input(name, columns[name], name in (settings["features"] or ()))
    columns |= {name: as_categories(frame[name]) for name in settings["text"]}
    columns |= {name: as_numbers(frame[name]) for name in settings["numbers"]}
    columns |= {name: _marks(frame[name], name) for name in settings["marks"]}
    columns |= {name: _moments(frame[name], name) for name in settings["times"]}
    names = [group_names[code] for code in present]
    table = Table(columns, frame.index.to_numpy())
    return Dataset(table, inputs, settings["encoding"], y[keep], groups, names, labels, about)


def _marks(values: pd.Series, name: str) -> np.ndarray:
    marks = yes_no(values, name)
    if not marks.any():
        raise InputError(
            f"Column {name!r} marks no labelled row. For a model that saw no row of this table, "
            "write `trained_on: none`."
        )
    return marks.astype(float)


def _moments(values: pd.Series, name: str) -> np.ndarray:
    """Each row's place in time, as a rank."""
    ranks = pd.factorize(pd.Series(parse_times(values, name)), sort=True)[0]
    if (ranks < 0).any():
        line = values.index[np.argmin(ranks)]
        raise InputError(f"Column {name!r} is empty in row {line}; the split needs its time.")
    return ranks.astype(float)
