"""The jobs of an update study, for one data set and seed."""

from dataclasses import replace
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

_SVMS = ("linear_svm", "rbf_svm")
_KERNEL_MB = 1500  # the solver's memory budget
_JOB_SECONDS = 300  # an exhaustive search with an SVM is split into jobs of about this length
_PER_JOB = 20  # and with another model, into jobs of this many candidates, counted for two groups
_REFINED = 500  # candidates that `refine` tries for one aim, roughly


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


def _fit_seconds(model: str, size: Size) -> float:
    """One of an SVM's warm-started fits, on the high side of what benchmarks/tuning.py measures."""
    if model == "linear_svm":
        return 5e-5 + 4e-9 * size.rows * size.columns
    if size.rows > 65_000:  # each fit starts afresh
        return 3e-4 * size.rows
    return 5e-5 + min(3e-10 * size.rows**2, 1.5e-5 * size.rows)


def _cost(spec: dict[str, Any], size: Size, fits: float) -> Cost:
    if spec.get("model") not in _SVMS:
        return size.cost(passes=300 * fits)
    seconds = fits * _fit_seconds(spec["model"], size)
    threads = 4 if seconds > _JOB_SECONDS / 5 else 1
    # A linear kernel is held as a matrix too, where there are few rows for each column.
    points = size.rows if spec["model"] == "rbf_svm" else min(size.rows, 30 * size.columns)
    cost = size.cost(extra_mb=min(_KERNEL_MB, 8e-6 * (1.4 + threads) * points**2), threads=threads)
    return replace(cost, minutes=cost.minutes + ceil(5 * seconds / 60))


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
        wanted = ceil(count / _PER_JOB)
        if new["model"] in _SVMS:
            # Warm starts stay within a job, so the split must not depend on the other aims.
            fits = 2 * study.folds * count / len(aims)
            wanted = ceil(fits * _fit_seconds(new["model"], size) / _JOB_SECONDS)
        parts = min(wanted, len(new["grid"][max(new["grid"])]))
    settings = {
        "model": new,
        "aims": aims,
        "extra_weights": sorted(study.extra_weights),
        "refine_by": study.metric if study.search == "refine" else None,
    }
    count = min(count, _REFINED * len(aims)) if study.search == "refine" else count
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
