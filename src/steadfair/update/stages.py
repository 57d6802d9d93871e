"""The study's steps up to tuning: the old model, and the new one's validation counts."""

import numpy as np

from steadfair.core.errors import InputError
from steadfair.core.store import Tree
from steadfair.data.dataset import Dataset
from steadfair.data.splits import Split, check_both_labels, make_folds
from steadfair.update.grid import Candidates, lattice
from steadfair.update.learners import Validated, out_of_fold
from steadfair.update.search import Rows, Tried, WeightSearch, search_plain
from steadfair.update.tally import Ledger
from steadfair.update.trainer import Trainer, make_trainer, update_folds


def fit_old(settings: Tree, data: Dataset, split: Split) -> Tree:
    """The old model, tuned on its own rows, with its outputs on the training and test rows."""
    count = settings["old_rows"] or len(split.train)
    if count > len(split.train):
        raise InputError(
            f"`old.rows` is {count:,}, but there are {len(split.train):,} training rows. "
            "The old model's rows are a subset of the new model's."
        )
    own = split.first(count)
    check_both_labels(data, own.train, "rows of the old model")
    trainer = make_trainer(settings["model"], data, own)
    X, y = trainer.inputs(own.train), data.y[own.train]
    points = lattice(trainer.learner.grid.shape)
    if len(points) > 1:
        fold = make_folds(data, own, settings["folds"])
        refine_by = settings["metric"] if settings["search"] == "refine" else None
        candidates, validated = search_plain(trainer.learner, X, y, fold, refine_by)
        tried = Tried.counted(candidates, validated, Ledger.of_labels(y, fold >= 0))
        points = tried.candidates.point[[np.argmax(tried.tally.scores(settings["metric"]))]]
    fit = trainer.learner.fit(X, y, points[0], None)

    train = fit.outputs(trainer.inputs(split.train))
    if count == len(split.train) and "model" in settings["model"]:
        # It saw every row, so only out-of-fold outputs say how it does on new people.
        fold = update_folds(data, split, settings["folds"], None)
        crossed, _ = out_of_fold(trainer.learner, X, y, fold, points[0])
        train = crossed.where(fold >= 0, train)
    return {
        "rule": trainer.rule(fit),
        "train": train._asdict(),
        "test": fit.outputs(trainer.inputs(split.test))._asdict(),
        "params": trainer.learner.grid.params(points[0]),
        "rows": count,
        "converged": fit.converged,
        "approximate": fit.approximate,
    }


def tune(settings: Tree, data: Dataset, split: Split, trainer: Trainer) -> Tree:
    """Out-of-fold decisions without extra weights. They serve any old model and any notion."""
    fold = update_folds(data, split, settings["folds"], settings["old_rows"])
    X, y = trainer.inputs(split.train), data.y[split.train]
    candidates, validated = search_plain(trainer.learner, X, y, fold, settings["refine_by"])
    return {"candidates": vars(candidates), "validated": vars(validated), "fold": fold}


def training_rows(
    data: Dataset, split: Split, trainer: Trainer, old: Tree, tuned: Tree
) -> tuple[Rows, Tried]:
    """The rows to tune and select on, and the counts of the candidates without extra weights."""
    y, groups = data.y[split.train], data.groups[split.train]
    rows = Rows(trainer.inputs(split.train), y, groups, old["train"]["accepted"], tuned["fold"])
    candidates, validated = Candidates(**tuned["candidates"]), Validated(**tuned["validated"])
    return rows, Tried.counted(candidates, validated, rows.ledger)


def tune_weights(settings: Tree, trainer: Trainer, rows: Rows, plain: Tried) -> Tree:
    """Counts for the weighted candidates. An exhaustive search is shared out by its last axis."""
    aims = [(method, notion) for method, notion in settings["aims"]]
    search = WeightSearch(trainer.learner, rows, aims, settings["extra_weights"])
    if settings["refine_by"]:
        found = search.refine(plain, settings["refine_by"])
    else:
        points, (part, parts) = lattice(trainer.learner.grid.shape), settings["part"]
        found = search.exhaustive(points[points[:, -1] % parts == part] if parts > 1 else points)
    return {" ".join(aim): tried.to_tree() for aim, tried in zip(aims, found, strict=True)}
