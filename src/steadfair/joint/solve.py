"""One monotone model that carries every limit as a cost on rows."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import expit, logit

from steadfair.data.encoder import Encoder
from steadfair.data.groups import check_group_sizes
from steadfair.data.sample import Sample
from steadfair.joint.conflicts import conflict
from steadfair.joint.settings import FIGURES, Aim
from steadfair.metrics.checks import LIMITS
from steadfair.metrics.cutoff import Accept
from steadfair.metrics.events import Metric
from steadfair.metrics.gate import Release, judge
from steadfair.models.bounds import Bound
from steadfair.models.costs import fit_at, fit_fair
from steadfair.models.gains import Stakes
from steadfair.models.kinds import fixed_cutoff
from steadfair.models.learners import TreeLearner
from steadfair.robust.boosted import corners, directions
from steadfair.robust.decisions import decide
from steadfair.robust.reach import Reach
from steadfair.trees.boost import Boosting
from steadfair.trees.ensemble import Ensemble


@dataclass(frozen=True)
class JointProblem:
    sample: Sample[np.ndarray]  # with the likelier labels, where they were mended
    fold: np.ndarray
    categorical: np.ndarray
    size: Boosting
    reach: Reach
    monotone: np.ndarray  # the directions that the user gave
    test_rows: float  # how many rows will judge the limits
    soft: np.ndarray | None = None  # each row's chance of +1, where the labels were mended
    old: np.ndarray | None = None  # where the old model accepts


@dataclass(frozen=True)
class Validation:
    """Out-of-fold figures. The dicts have the keys of the limits."""

    score: float  # in the study's metric
    gain: float  # over the old model; NaN without one
    figures: dict[str, float]
    aims: dict[str, float]  # how far inside each limit a pass becomes likely
    obstacles: tuple[str, ...]  # in words: the limits, and the guards, that it does not meet


@dataclass(frozen=True)
class Loosened:
    """What validation gives with one limit dropped."""

    limit: str
    needs: float  # the limit that this model would be likely to pass
    score: float
    obstacles: tuple[str, ...]


@dataclass(frozen=True)
class Solved:
    trees: Ensemble
    cutoff: Accept | None  # on the probability that `trees` give; by default they accept above 0
    monotone: np.ndarray
    validation: Validation
    loosened: tuple[Loosened, ...] = ()

    def directions(self, encoder: Encoder) -> dict[str, str]:
        signs = zip(encoder.sources, self.monotone, strict=True)
        return {column: "up" if sign > 0 else "down" for column, sign in signs if sign}

    @property
    def conflict(self) -> str:
        frees = {each.limit: each.needs for each in self.loosened if not each.obstacles}
        return conflict(self.validation.obstacles, frees) if self.loosened else ""


@dataclass(frozen=True)
class _AtShare:
    """Trees that accept a share of these rows. Their labels are never read."""

    trees: TreeLearner
    accept: Accept
    rows: Sample[np.ndarray]

    def level(self, model: Ensemble) -> float:
        chances = expit(model.score(self.rows.X))
        return float(
            np.clip(fixed_cutoff(self.accept, chances, self.rows.weights).number, 1e-9, 1 - 1e-9)
        )

    def fit(self, X: np.ndarray, target: np.ndarray, weights: np.ndarray) -> Ensemble:
        model = self.trees.fit(X, target, weights)
        return model.shifted(-logit(self.level(model)))

    def accepts(self, model: Ensemble, X: np.ndarray) -> np.ndarray:
        return self.trees.accepts(model, X)


def solve(problem: JointProblem, aim: Aim, *, loosen: bool = False) -> Solved:
    """With `loosen`, a model that does not meet everything is retrained without each limit."""
    sample, reach, limits = problem.sample, problem.reach, aim.limits.given()
    if limits:
        check_group_sizes(sample.attributes, sample.y)
    signs = directions(sample, reach, problem.categorical, problem.monotone)
    trees = TreeLearner(problem.categorical, signs, problem.size)
    learner: TreeLearner | _AtShare = trees
    stakes = Stakes(
        sample,
        problem.soft,
        problem.old,
        corners=corners(sample.X, reach, signs),
        metric=aim.metric,
    )
    # A cut-off at probability p is the best one when a wrongful acceptance costs p/(1 − p).
    level = aim.accept.number if aim.accept else None
    if aim.accept and aim.accept.is_share:
        learner = _AtShare(trees, aim.accept, sample)
        level = learner.level(fit_at(trees, Stakes(sample, problem.soft)))
    if level is not None:
        stakes = replace(stakes, metric=Metric(cost_ratio=level / (1 - level)))
    counted = problem.fold >= 0
    growth = problem.test_rows / np.count_nonzero(sample.y[counted])

    def in_ball(model: Ensemble, rows: np.ndarray) -> np.ndarray:
        return decide(model, sample.X[rows], reach).robustly_accepted

    def search(kept: dict[str, float]) -> tuple[Ensemble, Validation, Release]:
        bounds = [Bound(key, limit) for key, limit in kept.items()]  # type: ignore[arg-type]
        exact = in_ball if "robust_gap" in limits and reach.norm == "l2" else None
        fair = fit_fair(
            learner, stakes, problem.fold, bounds, robustly_accepts=exact, growth=growth
        )
        old = None if problem.old is None else problem.old[counted]
        rows, robust = sample.with_inputs(None).take(counted), fair.robustly_accepted[counted]
        release = Release.of(rows, old, fair.accepted[counted], robust=robust)
        gain = np.nan if old is None else float(fair.counts.gain(aim.metric))
        reached = zip(bounds, fair.chosen.figures, strict=True)
        obstacles = [f"the {FIGURES[b.kind]}" for b, at in reached if not b.spread(at) <= b.allowed]
        guards = [c for c in judge(release, aim.gate) if c.name not in LIMITS]
        obstacles += [f"the guard “{c.title}”" for c in guards if c.verdict == "fail"]
        obstacles += ["a gain over the old model"] * (gain <= 0)
        figures, aims = (
            dict(zip(kept, each, strict=True)) for each in (fair.chosen.figures, fair.chosen.aims)
        )
        score = float(fair.counts.score(aim.metric))
        found = Validation(score, gain, figures, aims, tuple(dict.fromkeys(obstacles)))
        return fair.model, found, release

    def without(key: str) -> Loosened:
        _, found, release = search({other: limits[other] for other in limits if other != key})
        bound = Bound(key, limits[key])  # type: ignore[arg-type]
        counts = (release.robust if key == "robust_gap" else release.attributes).values()
        needs = max(bound.passable(each, growth) for each in counts)
        return Loosened(key, bound.spread(needs), found.score, found.obstacles)

    model, validation, _ = search(limits)
    loosened = tuple(map(without, limits)) if loosen and validation.obstacles else ()
    if level is None:
        return Solved(model, None, signs, validation, loosened)
    return Solved(model.shifted(logit(level)), Accept(at_least=level), signs, validation, loosened)
