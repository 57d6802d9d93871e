"""The jobs of an update study, for one data set and seed."""

from math import ceil, prod
from typing import TYPE_CHECKING, Any

from steadfair.core.fingerprint import file_digest, library_stamp
from steadfair.core.jobs import Cost, Job, Size
from steadfair.core.limits import check_limit
from steadfair.data.config import rows_for
from steadfair.data.plan import DataPlan, existing_file
from steadfair.update.boosts import BOOSTS
from steadfair.update.catalogue import entry

if TYPE_CHECKING:
    from steadfair.update.config import ModelConfig, UpdateStudy

_KERNEL_MB = 1500  # the solver's memory budget
# Weighted candidates for each job, counted for two groups.
_PER_JOB = {"linear_svm": 10_000, "rbf_svm": 10_000}
_PER_JOB_OTHERWISE = 20


def _spec(model: "ModelConfig") -> dict[str, Any]:
    """All that identifies a model, as the steps read it."""
    if model.model:
        path = entry(model.model).path
        return model.model_dump(include={"model", "params", "features"}) | {
            "grid": model.axes(),
            "libraries": library_stamp(path.partition(".")[0]) if path else {},
        }
    if model.file:
        file = existing_file(model.file, "file")
        digest = file_digest(file)
        return model.model_dump(include={"features", "favourable", "trust"}) | {
            "path": str(file),
            "sha256": digest,
        }
    return model.model_dump(include={"predictions", "scores", "favourable", "trust"})


def _cost(spec: dict[str, Any], size: Size, fits: float) -> Cost:
    if spec.get("model") != "rbf_svm":
        return size.cost(passes=300 * fits)
    kernel_mb = min(_KERNEL_MB, 24 * size.rows**2 / 1e6)
    passes = 10 * fits * min(size.rows, 5000) / size.columns
    return size.cost(passes=passes, extra_mb=kernel_mb, threads=2 if fits > 20_000 else 1)


def _points(spec: dict[str, Any]) -> int:
    return prod(len(axis) for axis in spec.get("grid", {}).values())


def _weight_jobs(
    study: "UpdateStudy", new: dict[str, Any], inputs: dict[str, Job], size: Size
) -> list[Job]:
    methods = sorted(set(study.methods) & set(BOOSTS))
    aims = [[method, notion] for method in methods for notion in sorted(study.notions)]
    if not aims:
        return []
    count = 2 * _points(new) * len(study.extra_weights) * len(aims)
    check_limit("candidates", count, "The grid", "Shorten `grid` or `extra_weights`.")
    parts = 1
    if study.search == "exhaustive" and new["grid"]:
        wanted = ceil(count / _PER_JOB.get(new["model"], _PER_JOB_OTHERWISE))
        parts = min(wanted, len(new["grid"][max(new["grid"])]))
    settings = {
        "model": new,
        "aims": aims,
        "extra_weights": sorted(study.extra_weights),
        "refine_by": study.metric if study.search == "refine" else None,
    }
    count = min(count, 500 * len(aims)) if study.search == "refine" else count
    cost = _cost(new, size, study.folds * count / parts)
    return [
        Job("update_tune_weights", settings | {"part": [part, parts]}, inputs, cost)
        for part in range(parts)
    ]


def plan_update(study: "UpdateStudy", data: DataPlan, seed: int) -> Job:
    rows = rows_for(study.new.rows, data.name)
    split = data.split(study, seed, rows=rows, seen=study.old.seen + study.new.seen)
    size = data.size.first(split.settings["rows"])
    old, new = _spec(study.old), _spec(study.new)
    check_limit("candidates", max(_points(old), _points(new)), "The grid", "Shorten `grid`.")
    base = {"data": data.prepare, "split": split}
    folds = {"folds": study.folds, "old_rows": rows_for(study.old.rows, data.name)}

    tuning = {"metric": study.metric, "search": study.search} if _points(old) > 1 else {}
    old_cost = _cost(old, size.first(folds["old_rows"]), study.folds * _points(old))
    fit_old = Job("update_old", folds | tuning | {"model": old}, base, old_cost)
    refine_by = study.metric if study.search == "refine" else None
    tune_cost = _cost(new, size, study.folds * _points(new))
    tune = Job("update_tune", folds | {"model": new, "refine_by": refine_by}, base, tune_cost)
    tuned = base | {"old": fit_old, "tuned": tune}

    methods = list(dict.fromkeys(["naive", *study.methods]))
    fit = Job(
        "update_fit",
        {"model": new, "methods": methods}
        | study.model_dump(include={"notions", "metric", "select"}),
        {**tuned, "weights": _weight_jobs(study, new, tuned, size)},
        _cost(new, data.size, study.folds + len(methods) * len(study.notions)),
    )
    inputs = base | {"old": fit_old, "fit": fit}
    return Job("update_evaluate", {"max_gap": study.max_gap}, inputs, data.size.cost(passes=10))
