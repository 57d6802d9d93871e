"""A model that was built elsewhere and saved to a file, as a rule on this data set's table."""

from collections.abc import Iterator
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from steadfair.core.errors import InputError, listing, suggestion
from steadfair.core.fingerprint import file_digest
from steadfair.core.store import Tree
from steadfair.data.dataset import Categories, Dataset, Labels, Table
from steadfair.data.frames import as_categories, as_numbers
from steadfair.data.text import canonical, find
from steadfair.models.archive import read_plain
from steadfair.models.file import is_model_file
from steadfair.models.foreign import load_skops, pack_estimator
from steadfair.models.rules import needs


def _as_typed(table: Table, name: str) -> pd.Series:
    column = table[name]
    return pd.Series(np.array([*column.names, None])[column.codes], table.lines, name=name)


def _holds_numbers(column: np.ndarray | Categories) -> bool:
    if not isinstance(column, Categories):
        return True
    return bool(pd.to_numeric(pd.Series(column.names), errors="coerce").notna().all())


def _favourable_class(estimator: Any, spec: Tree, data: Dataset, path: Path) -> int:
    classes = estimator.classes_.tolist()
    keys = [canonical(label) for label in classes]
    good, bad = data.labels.favourable_keys, data.labels.unfavourable_keys
    for place in (0, 1) if len(keys) == 2 else ():
        if spec["favourable"] is None and keys[place] in good and keys[1 - place] in bad:
            return place
        if find(spec["favourable"], classes) == place:
            return place
    raise InputError(
        f"{path} predicts {listing(classes)}, but the labels are {data.labels.favourable!r} and "
        f"{data.labels.unfavourable!r}. Beside `file`, name its favourable class as `favourable`."
    )


def prediction_words(spec: Tree, data: Dataset) -> Tree | None:
    """The two words of a column of predictions, as labels, where they are not the table's own."""
    if spec["favourable"] is None or spec["predictions"] is None:
        return None
    column = data.table[spec["predictions"]]
    place = find(spec["favourable"], column.names)
    if place is None or len(column.names) != 2:
        raise InputError(
            f"Column {spec['predictions']!r} holds {listing(column.names)}; it must hold its "
            f"model's `favourable`, {spec['favourable']!r}, and one other word."
        )
    good, bad = place, 1 - place
    keys = [column.keys[good]], [column.keys[bad]]
    return asdict(Labels(column.names[good], column.names[bad], *keys))


def _learnt_categories(part: Any) -> Iterator[Any]:
    """Every category that an encoder anywhere inside a fitted estimator knows."""
    if isinstance(part, list | tuple):
        for each in part:
            yield from _learnt_categories(each)
    elif hasattr(part, "get_params"):
        for categories in vars(part).get("categories_", ()):
            yield from categories.tolist()
        yield from _learnt_categories(list(vars(part).values()))
    else:
        for categories in getattr(part, "pandas_categorical", None) or ():  # a LightGBM booster
            yield from categories


def _spellings(column: Categories, learnt: list[Any]) -> dict[str, Any]:
    """Each category as the estimator met it. An encoder may ignore any other spelling in silence.

    None is an empty cell. Where no encoder tells, values are as pandas.read_csv gives them.
    """
    read = dict.fromkeys(("na", "n/a", "#n/a", "<na>", "nan", "null", "none")) | {
        "true": True,
        "false": False,
    }
    known = {canonical(value): value for value in learnt}
    return {
        key: name if name in learnt else known.get(key, read.get(key, name))
        for key, name in zip(column.keys, column.names, strict=True)
    }


def _estimator_rule(estimator: Any, spec: Tree, data: Dataset, path: Path) -> Tree:
    if not (hasattr(estimator, "predict") and hasattr(estimator, "classes_")):
        raise InputError(f"{path} holds a {type(estimator).__name__}, not a fitted classifier.")
    order = [str(name) for name in getattr(estimator, "feature_names_in_", spec["features"] or [])]
    if not order:
        raise InputError(f"{path} does not name its inputs. List them in order under `features`.")
    # LightGBM writes an underscore for each space in a name.
    spaced = {name.replace(" ", "_"): name for name in data.table.columns}
    order = [name if name in data.table.columns else spaced.get(name, name) for name in order]
    for name in order:
        if name not in data.table.columns:
            raise InputError(
                f"{path} needs a column {name!r}. {suggestion(name, data.table.columns)}"
            )
    kinds = {name: "number" if _holds_numbers(data.table[name]) else "text" for name in order}
    texts = {name: data.table[name] for name in order if kinds[name] == "text"}
    learnt = list(_learnt_categories(estimator))
    return {
        "kind": "outside",
        "estimator": pack_estimator(estimator),
        "favourable": _favourable_class(estimator, spec, data, path),
        "order": order,
        "columns": kinds,
        "spellings": {name: _spellings(each, learnt) for name, each in texts.items()},
    }


def open_outside(spec: Tree, data: Dataset) -> tuple[Tree, Table]:
    """The file's rule, and the table with each column in the form that the rule reads."""
    path = Path(spec["path"])
    loaded = read_plain(path.read_bytes(), path)
    if file_digest(path) != spec["sha256"]:
        raise InputError(f"{path} changed after the run began. Start the run again.")
    if is_model_file(loaded):
        labels = Labels(**loaded["labels"])
        if set(labels.favourable_keys) != set(data.labels.favourable_keys):
            raise InputError(
                f"The favourable outcome of {path} is {labels.favourable!r}, "
                f"but this data set's is {data.labels.favourable!r}."
            )
        rule = loaded["rule"]
    else:
        loaded = load_skops(path.read_bytes(), spec["trust"], str(path))
        rule = _estimator_rule(loaded, spec, data, path)
    columns = {}
    for name, kind in needs(rule).items():
        column = data.table[name]
        if isinstance(column, Categories):
            columns[name] = column if kind == "text" else as_numbers(_as_typed(data.table, name))
        else:
            columns[name] = column if kind == "number" else as_categories(column)
    return rule, Table(columns, data.table.lines)
