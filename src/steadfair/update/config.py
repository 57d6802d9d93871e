"""Config of an update study."""

import math
import re
from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from steadfair.core.errors import suggestion
from steadfair.core.jobs import Job
from steadfair.core.schema import Positive, Rate, Schema, Several, Text, Whole, one_of
from steadfair.data.config import Reserved, RowCount, check_row_names
from steadfair.data.plan import DataPlan
from steadfair.study.config import Study
from steadfair.update.boosts import BOOSTS, EXTRA_WEIGHTS
from steadfair.update.catalogue import entry, make_estimator
from steadfair.update.learners import weight_argument
from steadfair.update.plan import plan_update
from steadfair.update.repair import FITTERS
from steadfair.update.updater import METHODS


def _typed(value: Any) -> Any:
    """A parameter of someone else's classifier, whose type only its spelling tells."""
    if isinstance(value, list):
        return [_typed(each) for each in value]
    if isinstance(value, dict):
        return {str(key): _typed(each) for key, each in value.items()}
    if isinstance(value, str):
        if re.fullmatch(r"[-+]?\d+", value):
            return int(value)
        if re.fullmatch(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?", value):
            value = float(value)
        elif value != "None":
            words = {"true": True, "yes": True, "false": False, "no": False}
            return words.get(value.lower(), value)
    if isinstance(value, float) and not math.isfinite(value):
        raise ValueError(f"{value} is not a finite number")
    return None if value == "None" else value


Parameter = Annotated[Any, BeforeValidator(_typed)]


def _is_number(value: Any) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool)


class ModelConfig(Schema):
    model: Text | None = Field(
        None,
        description="Train here: `linear_svm`, `rbf_svm`, `logistic`, `boosted_trees`, or a "
        "classifier's import path.",
    )
    params: dict[str, Parameter] = Field({}, description="Fixed parameters.")
    grid: dict[str, Several[Parameter]] = Field(
        {}, description="Tuned parameters. Each replaces that axis of the model's default grid."
    )
    rows: RowCount | None = Field(None, description="Its training rows. All by default.")
    features: Several[Text] | None = Field(None, description="Its inputs. All by default.")
    predictions: Text | None = Field(None, description="Built elsewhere: the column of its labels.")
    scores: Text | None = Field(
        None, description="Built elsewhere: the column of its probability of the favourable label."
    )
    file: Text | None = Field(None, description="Built elsewhere: its skops file.")
    favourable: Text | None = Field(
        None,
        description="Built elsewhere, and predicts other words than the labels, such as 0 and 1: "
        "its word for the favourable outcome.",
    )
    trust: list[str] = Field([], description="Types that `file` may hold beyond the fixed list.")
    trained_on: Text | None = Field(
        None,
        description="Required when built elsewhere: a yes/no column that marks its training "
        "rows, or `none`.",
    )

    @property
    def seen(self) -> tuple[str, ...]:
        named = self.trained_on is not None and self.trained_on.lower() != "none"
        return (str(self.trained_on),) if named else ()

    def axes(self) -> dict[str, list[Any]]:
        defaults = entry(str(self.model)).grid
        axes = {
            name: axis for name, axis in defaults.items() if name not in self.params
        } | self.grid
        # In order, so that neighbours in the grid are neighbouring problems.
        return {k: sorted(axis) if all(map(_is_number, axis)) else axis for k, axis in axes.items()}

    @model_validator(mode="after")
    def _one_source(self) -> Self:
        if sum(map(bool, (self.model, self.predictions or self.scores, self.file))) != 1:
            raise ValueError("give one of `model`, `file`, or the columns `predictions`/`scores`")
        if self.model is None and self.trained_on is None:
            raise ValueError(
                "`trained_on` is required for a model built elsewhere: a yes/no column that marks "
                "its training rows, or `none` if it saw no row of this table"
            )
        if self.predictions and self.predictions == self.scores:
            raise ValueError("`predictions` holds labels and `scores` probabilities: two columns")
        unused = ("trained_on", "trust", "favourable") if self.model else ("params", "grid", "rows")
        for key in (*unused, *(() if self.model or self.file else ("features", "trust"))):
            if getattr(self, key):
                where = "trained here" if self.model else "built elsewhere"
                raise ValueError(f"`{key}` has no meaning for this model, which is {where}")
        if self.model:
            self._check_parameters()
        return self

    def _check_parameters(self) -> None:
        if both := self.params.keys() & self.grid.keys():
            raise ValueError(f"{both.pop()!r} is in both `params` and `grid`")
        model = entry(str(self.model))
        given = {name: [value] for name, value in self.params.items()} | self.grid
        if model.path is None or (model.grid and given.keys() <= model.grid.keys()):
            for name, values in given.items():
                if name not in model.grid:
                    raise ValueError(f"unknown parameter {name!r}. {suggestion(name, model.grid)}")
                if not all(_is_number(value) and value > 0 for value in values):
                    raise ValueError(f"{name} must be a number above 0, not {values}")
        else:
            self._check_estimator(model.path, given)

    def _check_estimator(self, path: str, given: dict[str, list[Any]]) -> None:
        from sklearn.base import is_classifier

        blank = make_estimator(path, {})
        if not is_classifier(blank):
            raise ValueError(f"{path!r} is not a classifier")
        known = blank.get_params()
        for name in given:
            # Other libraries take parameters that they do not list.
            if name not in known and path.startswith("sklearn."):
                raise ValueError(f"unknown parameter {name!r}. {suggestion(name, known)}")


class Select(Schema):
    keep_gain: Rate | None = Field(
        None, description="Keep this share of the naive update's validated gain."
    )
    tolerance: Rate | None = Field(
        None, description="The thesis's δ: allow an error up to (1 + δ) times the best."
    )

    @model_validator(mode="after")
    def _one_rule(self) -> Self:
        if (self.keep_gain is None) == (self.tolerance is None):
            raise ValueError("give either `keep_gain` or `tolerance`")
        return self


class UpdateStudy(Study):
    RUN_KEYS: ClassVar = ("notion", "method")

    kind: Literal["update"] = Field(description="`update`.")
    old: ModelConfig = Field(description="The model in production.")
    new: ModelConfig = Field(description="The candidate to replace it. It has `old`'s keys.")
    methods: Several[Annotated[str, one_of(METHODS)]] = Field(
        ["naive", "tuned", "weighted"],
        description=f"Any of {', '.join(f'`{name}`' for name in METHODS)}. `naive` always runs. "
        "For a candidate built elsewhere the default is `naive` alone.",
    )
    notions: Several[Literal["dp", "eo"]] = Field(
        ["dp"], description="`dp` counts all rows; `eo` those whose true label is favourable."
    )
    max_gap: Rate | None = Field(None, description="The limit for a release decision.")
    metric: Literal["balanced_accuracy", "accuracy"] = Field(
        "balanced_accuracy", description="The score that tuning raises."
    )
    select: Select = Field(Select(keep_gain=0.9), description="The selection rule.")
    folds: Annotated[Whole, Field(ge=2, le=100)] = Field(5, description="Validation folds.")
    search: Literal["exhaustive", "refine"] = Field(
        "exhaustive", description="Every candidate, or coarse to fine."
    )
    extra_weights: Several[Positive] = Field(list(EXTRA_WEIGHTS), description="The values of λ₂.")

    @model_validator(mode="before")
    @classmethod
    def _naive_alone_by_default(cls, given: Any) -> Any:
        outside = isinstance(given.get("new"), dict) and not given["new"].get("model")
        return {"methods": ["naive"]} | given if outside else given

    @model_validator(mode="after")
    def _methods_can_run(self) -> Self:
        for side in ("old", "new"):
            check_row_names(getattr(self, side).rows, self.datasets, f"`{side}.rows`")
        if self.rows and self.new.rows:
            raise ValueError("give the training rows once: as `rows` or as `new.rows`")
        for method in self.methods:
            if method in FITTERS and not (self.new.model or self.new.file or self.new.scores):
                raise ValueError(f"`{method}` needs the candidate's `scores` column")
            if method not in ("naive", *FITTERS) and not self.new.model:
                raise ValueError(
                    f"`{method}` retrains, so `new` needs a `model`. "
                    "`hold` can repair a model that was built elsewhere"
                )
            if method in BOOSTS and "." in str(self.new.model):
                weight_argument(make_estimator(str(self.new.model), self.new.params))
        return self

    def reserved(self) -> Reserved:
        sides = self.old, self.new
        return Reserved(
            text=tuple(side.predictions for side in sides if side.predictions),
            numbers=tuple(side.scores for side in sides if side.scores),
            marks=self.old.seen + self.new.seen,
            everything=any(side.file for side in sides),
        )

    def jobs(self, data: DataPlan, seed: int) -> list[Job]:
        return [plan_update(self, data, seed)]
