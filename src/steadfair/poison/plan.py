"""The jobs of a poison study, for one data set and seed."""

from typing import TYPE_CHECKING

from steadfair.core.jobs import Job
from steadfair.data.plan import DataPlan
from steadfair.poison.methods import METHODS
from steadfair.poison.sweep import RUNS

if TYPE_CHECKING:
    from steadfair.poison.config import PoisonStudy

_JAX_MB = 700
_BATCH_ROWS = 4096


def _methods(study: "PoisonStudy") -> list[str]:
    wanted = {*study.methods, *(() if study.trusted is None else ["repair"])}
    if any(METHODS[name].defence for name in wanted):
        wanted.add("clean_only")
    return [name for name in METHODS if name in wanted]


def plan_poison(study: "PoisonStudy", data: DataPlan, seed: int) -> list[Job]:
    """One job trains everything for a notion: starting JAX takes longer than a small sweep."""
    split = data.split(study, seed)
    base, methods = {"data": data.prepare, "split": split}, _methods(study)
    real = study.trusted is not None
    attacks = [
        attack.model_dump(exclude_none=True) | {"name": name}
        for name, attack in study.named_attacks().items()
    ]
    shares = study.clean_shares or []
    settings = study.model_dump(include={"trusted", "max_gap", "hidden", "steps"}) | {
        "attacks": attacks,
        "clean_shares": shares,
        "methods": methods,
        "robustness": study.robustness if "fr_train" in methods else None,
        "folds": study.folds if any(METHODS[name].reads_clean for name in methods) else None,
    }

    size, units = data.size.first(split.settings["rows"]), sum(study.hidden)
    # Each model is scored on the whole table, but trained on batches, whatever the table's size.
    models = len(attacks) * max(1, len(shares)) * len(methods) * (RUNS + study.folds)
    batches = study.steps * min(1, _BATCH_ROWS / size.rows)
    width = 1 + units * (1 + max(study.hidden, default=0) / size.columns) / 10
    batch_mb = 16 * RUNS * _BATCH_ROWS * units / 1e6 + 20 * study.steps * _BATCH_ROWS / 1e6
    # `repair` scores the whole table at once, and every model's weights are kept.
    table_mb = 8 * size.rows * units / 1e6
    weights_mb = 16 * models * units * (size.columns + max(study.hidden, default=0)) / 1e6
    extra_mb = _JAX_MB + batch_mb + table_mb + weights_mb
    fit_cost = size.cost(passes=models * width * (2 + batches), extra_mb=extra_mb)
    test_cost = data.size.cost(passes=models * width, extra_mb=weights_mb)
    return [
        Job(
            "poison_evaluate",
            {"trusted": study.trusted, "deliver": real and notion == study.notions[0]},
            base | {"fit": Job("poison_fit", settings | {"notion": notion}, base, fit_cost)},
            test_cost,
        )
        for notion in study.notions
    ]
