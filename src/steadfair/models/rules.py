"""A model's rule: a tree that says how to get decisions from a raw table.

kind `own`       encoder, scorer            one of core.scorers on encoded inputs
     `trained`   encoder, estimator         another library's estimator on encoded inputs
     `outside`   columns, estimator, ...    the user's estimator on raw columns
     `columns`   predictions, scores        outputs that are already in the table
     `repair`    method, values, old, new, encoder
"""

from collections.abc import Sequence
from dataclasses import asdict
from importlib.metadata import version
from typing import Any

import numpy as np

from steadfair.core.errors import InputError
from steadfair.core.scorers import Scorer, scorer_from_tree, scorer_to_tree
from steadfair.core.store import Tree
from steadfair.data.dataset import Categories, Labels, Table
from steadfair.data.encoder import Encoder
from steadfair.models.foreign import estimator_scores, logit, unpack_estimator
from steadfair.models.repairs import REPAIRS, Outputs

FORMAT = "steadfair model"
FORMAT_VERSION = 1


def model_tree(rule: Tree, labels: Labels, about: Tree) -> Tree:
    """What a model file holds. `about` says in plain values how the model was made."""
    return {
        "format": FORMAT,
        "format_version": FORMAT_VERSION,
        "steadfair": version("steadfair"),
        "labels": asdict(labels),
        "rule": rule,
        "about": about,
    }


def own_rule(encoder: Encoder, scorer: Scorer) -> Tree:
    return {"kind": "own", "encoder": encoder.parts, "scorer": scorer_to_tree(scorer)}


def needs(rule: Tree) -> dict[str, str]:
    """The columns that a rule reads → `number` or `text`."""
    found = Encoder(rule.get("encoder", [])).needs() | rule.get("columns", {})
    if rule["kind"] == "columns":
        named = {rule["predictions"]: "text", rule["scores"]: "number"}
        found |= {name: kind for name, kind in named.items() if name is not None}
    if rule["kind"] == "repair":
        found |= needs(rule["old"]) | needs(rule["new"])
    return found


def scorer_outputs(scorer: Scorer, X: np.ndarray) -> Outputs:
    score = scorer.score(X)
    return Outputs(score > 0, score)


def estimator_outputs(estimator: Any, X: Any, favourable: int = 1) -> Outputs:
    accepted = np.asarray(estimator.predict(X)) == estimator.classes_[favourable]
    return Outputs(accepted, estimator_scores(estimator, X, favourable))


def decisions_only(accepted: np.ndarray) -> Outputs:
    return Outputs(accepted, np.where(accepted, 1.0, -1.0))


def _column_outputs(rule: Tree, table: Table, labels: Labels) -> Outputs:
    labels = Labels(**rule["words"]) if rule["words"] else labels
    if rule["scores"] is None:
        return decisions_only(labels.accepted(table, rule["predictions"]))
    p = table[rule["scores"]]
    valid = (p >= 0) & (p <= 1)
    if not valid.all():
        row = int(np.argmin(valid))
        raise InputError(
            f"Column {rule['scores']!r} holds {'nothing' if np.isnan(p[row]) else p[row]} in row "
            f"{table.lines[row]}. Scores are probabilities of the favourable outcome, from 0 to 1."
        )
    given = rule["predictions"] is not None
    return Outputs(labels.accepted(table, rule["predictions"]) if given else p > 0.5, logit(p))


def _outside_outputs(rule: Tree, table: Table, trust: Sequence[str]) -> Outputs:
    import pandas as pd

    def raw(name: str) -> np.ndarray:
        column = table[name]
        if not isinstance(column, Categories):
            return column
        # The estimator knows one spelling of each category.
        spelled = dict(zip(column.keys, column.names, strict=True)) | rule["spellings"][name]
        values = [np.nan if spelled[key] is None else spelled[key] for key in column.keys]
        return np.array([*values, np.nan], dtype=object)[column.codes]

    estimator = unpack_estimator(rule["estimator"], trust)
    frame = pd.DataFrame({name: raw(name) for name in rule["order"]}).infer_objects()
    if hasattr(estimator, "booster_"):  # LightGBM takes text as categories alone
        frame = frame.astype(
            dict.fromkeys(frame.select_dtypes(exclude=["number", "bool"]), "category")
        )
    X = frame if hasattr(estimator, "feature_names_in_") else frame.to_numpy()
    try:
        return estimator_outputs(estimator, X, rule["favourable"])
    except (ValueError, TypeError) as error:
        raise InputError(f"The saved estimator cannot read the table: {error}") from error


def apply_rule(rule: Tree, table: Table, labels: Labels, trust: Sequence[str] = ()) -> Outputs:
    if rule["kind"] == "columns":
        return _column_outputs(rule, table, labels)
    if rule["kind"] == "outside":
        return _outside_outputs(rule, table, trust)
    X = Encoder(rule["encoder"]).transform(table)
    if rule["kind"] == "own":
        return scorer_outputs(scorer_from_tree(rule["scorer"]), X)
    if rule["kind"] == "trained":
        return estimator_outputs(unpack_estimator(rule["estimator"], trust), X)
    old, new = (apply_rule(rule[side], table, labels, trust) for side in ("old", "new"))
    return REPAIRS[rule["method"]](**{"keeps_shared": False} | rule["values"]).outputs(old, new, X)
