"""The workflow's steps that train: tune, then fit."""

from dataclasses import asdict, replace

from steadfair.core.store import Tree
from steadfair.data.splits import make_folds
from steadfair.models.rules import model_tree, own_rule
from steadfair.robust.fit import fit
from steadfair.robust.problem import Settings
from steadfair.robust.rows import Rows
from steadfair.robust.tune import Trial, candidates, choose, tune


def tune_step(rows: Rows, job: Tree) -> Tree:
    problem = rows.problem(rows.split.train, job["rho"])
    settings = Settings(**job["family"], seed=rows.split.seed)
    grid = candidates(problem.X, settings.model, job["grid"]["C"], job["grid"]["gamma"])
    trials = tune(problem, settings, grid, make_folds(rows.data, rows.split, job["folds"]))
    return {"trials": [asdict(trial) for trial in trials]}


def fit_step(rows: Rows, job: Tree, tuned: Tree) -> Tree:
    trial, bound = choose([Trial(**each) for each in tuned["trials"]]), job["bound"]
    settings = Settings(**job["family"], C=trial.C, gamma=trial.gamma, seed=rows.split.seed)
    problem = rows.problem(rows.split.train, job["rho"])
    if bound:
        problem = replace(problem, notion=bound["notion"], max_gap=bound["max_gap"])
        settings = replace(settings, relaxation=bound["relaxation"])
    fitted = fit(problem, settings)
    about = {
        "study": "robust",
        **job["family"],
        "relaxation": settings.relaxation,
        "method": job["method"],
        "train_rho": job["rho"],
        "movable": job["movable"],
        "bound": bound,
        "bound_met": fitted.bound_met,
        "constant": fitted.constant,
        "C": trial.C,
        "gamma": trial.gamma or None,
        "optimism": trial.trained - trial.validated,
    }
    rule = own_rule(rows.encoder, fitted.scorer)
    return {"models": {job["name"]: model_tree(rule, rows.data.labels, about)}}
