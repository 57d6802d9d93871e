"""The step that selects and fits each method's model. It sees no test label."""

import json
from functools import cache

import numpy as np

from steadfair.core.store import Tree
from steadfair.data.dataset import Dataset
from steadfair.data.splits import Split
from steadfair.models.repairs import Blend, Outputs
from steadfair.models.rules import model_tree
from steadfair.update.search import Tried
from steadfair.update.stages import training_rows
from steadfair.update.tally import Ledger
from steadfair.update.trainer import Trainer
from steadfair.update.updater import Solution, Updater


def _only(rule: Tree, wanted: str) -> Tree:
    """A rule of columns that asks for no more of them than it uses."""
    if rule["kind"] != "columns" or rule[wanted] is None:
        return rule
    return rule | {"predictions": None, "scores": None, wanted: rule[wanted]}


def _rule(method: str, solution: Solution, trainer: Trainer, new: Tree, old: Tree) -> Tree:
    if solution.repair is None:
        return _only(new, "predictions")
    uses_old_scores = isinstance(solution.repair, Blend)
    return {
        "kind": "repair",
        "method": method,
        "values": vars(solution.repair),
        "old": old if uses_old_scores else _only(old, "predictions"),
        "new": new,
        "encoder": [] if uses_old_scores else trainer.encoder.parts,
    }


def select_and_fit(
    settings: Tree,
    data: Dataset,
    split: Split,
    trainer: Trainer,
    old: Tree,
    tuned: Tree,
    weights: list[Tree],
) -> Tree:
    rows, plain = training_rows(data, split, trainer, old, tuned)
    metric = settings["metric"]
    inputs = {"train": rows.X, "test": trainer.inputs(split.test)}

    @cache
    def encoded(side: str = "train") -> np.ndarray:
        return trainer.encoder.transform(data.table.take(getattr(split, side)))

    def decisions(solution: Solution, side: str) -> np.ndarray:
        new = solution.fit.outputs(inputs[side])
        if solution.repair is None:
            return new.accepted
        return solution.repair.outputs(Outputs(**old[side]), new, encoded(side)).accepted

    old_scores = old["train"]["score"]
    updater = Updater(trainer.learner, rows, plain, metric, settings["select"], old_scores, encoded)
    in_sample = Ledger.of(rows.y, rows.groups, rows.old, np.ones(len(rows.y), dtype=bool))
    about = {"study": "update", "target": data.about["target"], "seed": split.seed}
    old_rule = _only(old["rule"], "predictions")
    models = {"old": model_tree(old_rule, data.labels, about | {"method": "old"})}
    runs = []
    for notion in settings["notions"]:
        for method in settings["methods"]:
            aim = f"{method} {notion}"
            boosted = [Tried.from_tree(part[aim]) for part in weights if aim in part]
            solution = updater.solve(method, notion, boosted)
            choice = updater.choice(method, solution, data.group_names)
            rule = _rule(method, solution, trainer, trainer.rule(solution.fit), old["rule"])
            made = about | {"method": method, "notion": notion, "choice": choice}
            models[f"{notion}-{method}"] = model_tree(rule, data.labels, made)
            validated = solution.tally.figures(metric, notion)
            figures = {f"validation_{name}": value for name, value in validated.items()} | {
                "train_gap": in_sample.count(decisions(solution, "train")).spread(notion).value,
                "worthwhile": updater.worthwhile(solution),
                "converged": solution.fit.converged,
                "unconverged_candidates": solution.unconverged,
                "approximate": solution.fit.approximate or tuned["validated"]["approximate"],
                "choice": json.dumps(choice, ensure_ascii=False),
            }
            test = decisions(solution, "test")
            runs.append({"notion": notion, "method": method, "test": test, "figures": figures})
    return {"models": models, "runs": runs}
