"""The jobs of a robust study, for one data set and seed."""

from typing import TYPE_CHECKING

from steadfair.core.jobs import Cost, Job, Size
from steadfair.data.plan import DataPlan
from steadfair.robust.methods import METHODS

if TYPE_CHECKING:
    from steadfair.robust.config import RobustStudy


def _cost(
    study: "RobustStudy", model: str, size: Size, passes: float, convex: bool = False
) -> Cost:
    """`passes` is the work for a linear model; the others do it for each landmark or unit too."""
    if model == "neural":
        return size.cost(passes=passes * (1 + sum(study.neural.hidden) / 16), extra_mb=500)
    if model == "kernel":
        # It holds its kernel matrix, and under `hinge` five more in single precision.
        landmarks = study.kernel.landmarks
        cells = (size.rows + 5 * landmarks) * landmarks
        passes *= 1 + landmarks / size.columns
        return size.cost(passes=passes, extra_mb=cells * (32 if convex else 10) / 1e6)
    if convex:  # cvxpy keeps about 10 KB for each row
        return size.cost(passes=50 * passes, extra_mb=0.012 * size.rows)
    return size.cost(passes=passes, extra_mb=64 * size.columns**2 / 1e6)


def _fit(
    study: "RobustStudy", base: dict[str, Job], size: Size, model: str, notion: str, name: str
) -> Job:
    """Settings that a method ignores are left out, so that its jobs are shared and stay cached."""
    method, family = METHODS[name], getattr(study, model).model_dump()
    grid = {key: sorted(family.pop(key, None) or []) for key in ("C", "gamma")}
    rho = float(study.train_rho) if method.robust else 0.0
    # With no bound, the relaxation only sets the loss, and a network's loss is always the same.
    hinge_loss = study.relaxation != "smooth" and model != "neural"
    shared = {
        "family": {"model": model, "relaxation": "hinge" if hinge_loss else "smooth"} | family,
        "rho": rho,
        "movable": sorted(study.movable) if rho else None,
    }
    tune_cost = _cost(study, model, size.first(20_000), 1000 * study.folds)
    tune_cost = Cost(tune_cost.memory_mb + size.cost().memory_mb, tune_cost.minutes)
    tune = Job("robust_tune", shared | {"grid": grid, "folds": study.folds}, base, tune_cost)
    settings = shared | {"name": f"{model}-{name}", "method": name, "bound": None}
    if method.fair:
        bound = {"notion": notion, "max_gap": study.max_gap, "relaxation": study.relaxation}
        settings |= {"name": f"{model}-{name}-{notion}", "bound": bound}
    cost = _cost(study, model, size, 1000, convex=method.fair and study.relaxation != "smooth")
    return Job("robust_fit", settings, base | {"tuned": tune}, cost)


def plan_robust(study: "RobustStudy", data: DataPlan, seed: int) -> list[Job]:
    split = data.split(study, seed)
    base, size = {"data": data.prepare, "split": split}, data.size.first(split.settings["rows"])
    settings = {
        "rhos": sorted(map(float, study.rhos)),
        "train_rho": float(study.train_rho),
        "movable": sorted(study.movable),
        "pairs": [
            [name, baseline]
            for name in study.methods
            for baseline in METHODS[name].baselines
            if baseline in study.methods
        ],
    }
    return [
        Job(
            "robust_evaluate",
            settings | {"notion": notion},
            base | {"fit": [_fit(study, base, size, model, notion, m) for m in study.methods]},
            _cost(study, model, data.size, 50 * len(study.rhos) * len(study.methods)),
        )
        for model in study.models
        for notion in study.notions
    ]
