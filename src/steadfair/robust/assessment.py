"""The workflow's last step: one family's models on the test rows, across radii."""

from collections.abc import Iterable
from dataclasses import asdict, fields, replace

import numpy as np

from steadfair.core.scorers import Scorer, scorer_from_tree
from steadfair.core.store import Tree
from steadfair.robust.decisions import constant_accuracy
from steadfair.robust.evaluate import Figures, acceptances, compare, decide_across, figures
from steadfair.robust.problem import Problem
from steadfair.robust.rows import Rows
from steadfair.robust.search import judge
from steadfair.robust.theorem import Guarantee, guarantee

_NO_GUARANTEE = {field.name: np.nan for field in fields(Guarantee)}


def _run(scorer: Scorer, about: Tree, train: Problem, test: Problem, tested: Figures) -> Tree:
    """A row of runs.csv."""
    # One radius at a time, as in the fit, so that `train_gap` is the gap that the fit bounded.
    seen = judge(replace(train, rho=tested.rho), scorer)
    theorem = guarantee(scorer, train, test, tested.rho)
    return {
        **asdict(tested),
        "constant": tested.constant or about["constant"],
        "train_gap": seen.gap,
        "train_robust_accuracy": seen.robust_accuracy,
        **(asdict(theorem) if theorem else _NO_GUARANTEE),
        **{key: about[key] for key in ("train_rho", "bound_met", "C")},
        "gamma": about["gamma"] or np.nan,
        "train_rows": len(train.y),
    }


def evaluate_step(rows: Rows, job: Tree, fits: Iterable[Tree]) -> Tree:
    """The report speaks of 0 and `train_rho`, so both are evaluated even if not in `rhos`."""
    notion, main_rho, names = job["notion"], job["train_rho"], rows.data.group_names
    train, test = (
        rows.problem(part, notion=notion) for part in (rows.split.train, rows.split.test)
    )
    runs, headlines, groups, main = [], [], [], {}
    for name, model in (pair for fit in fits for pair in fit["models"].items()):
        scorer, about = scorer_from_tree(model["rule"]["scorer"]), model["about"]
        keys = {"model": about["model"], "notion": notion, "method": about["method"]}
        found = decide_across(scorer, test, [0.0, main_rho, *job["rhos"]])
        at = {
            rho: keys | _run(scorer, about, train, test, figures(test, rho, decisions))
            for rho, decisions in found.items()
        }
        runs += [at[rho] | {"model_file": name} for rho in job["rhos"]]
        main[about["method"]] = found[main_rho]
        groups += [keys | asdict(a) for a in acceptances(test, names, main_rho, found[main_rho])]
        headlines.append(
            at[main_rho]
            | {f"plain_{key}": at[0.0][key] for key in ("gap", "low", "high", "train_gap")}
            | {"train_constant": about["constant"], "bounded": bool(about["bound"])}
            | {"optimism": about["optimism"]}
        )
    changes = []
    for method, baseline in job["pairs"]:
        accuracy, gap = compare(test, main[method], main[baseline])
        pair = keys | {"method": method, "baseline": baseline}
        changes.append(pair | {"robust_accuracy": asdict(accuracy), "gap": asdict(gap)})
    details = {
        "movable": list(dict.fromkeys(np.array(rows.encoder.sources)[rows.movable].tolist())),
        "test_rows": len(test.y),
        "constant_accuracy": constant_accuracy(test.y),
        "train_constant_accuracy": constant_accuracy(train.y),
        "headlines": headlines,
        "groups": groups,
        "changes": changes,
    }
    return {"runs": runs, "details": details}
