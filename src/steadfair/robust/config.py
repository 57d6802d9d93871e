"""Config of a robust study."""

from typing import Annotated, ClassVar, Literal, Self

from pydantic import Field, model_validator

from steadfair.core.jobs import Job
from steadfair.core.schema import (
    Count,
    Number,
    Positive,
    Rate,
    Schema,
    Several,
    Text,
    Whole,
    one_of,
)
from steadfair.data.config import AcceptanceNotions
from steadfair.data.plan import DataPlan
from steadfair.robust.families import RELAXATIONS, check_choices
from steadfair.robust.methods import METHODS
from steadfair.robust.plan import plan_robust
from steadfair.study.config import Study

Radius = Annotated[Number, Field(ge=0, le=1000)]


class LinearConfig(Schema):
    C: Several[Positive] | None = Field(
        default=None, description="Values to tune: 0.01, 0.1, 1 and 10."
    )


class KernelConfig(Schema):
    C: Several[Positive] | None = Field(default=None, description="Values to tune: 1, 10 and 100.")
    gamma: Several[Positive] | None = Field(
        default=None,
        description="Values to tune: 0.1, 0.3, 1 and 3 over the inputs' total variance.",
    )
    landmarks: Annotated[Count, Field(le=5000)] = Field(
        default=300,
        description="Training rows that span the model (Nyström). Memory is rows × landmarks.",
    )


class NeuralConfig(Schema):
    C: Several[Positive] | None = Field(
        default=None, description="Values to tune: 0.03, 0.1 and 1."
    )
    hidden: list[Annotated[Count, Field(le=5000)]] = Field(
        default=[32], min_length=1, description="The number of ReLU units in each hidden layer."
    )


class RobustStudy(Study):
    RUN_KEYS: ClassVar = ("model", "notion", "method", "rho")

    kind: Literal["robust"] = Field(description="`robust`.")
    models: Several[Annotated[str, one_of(RELAXATIONS)]] = Field(
        default=["linear"], description="Families: `linear`, `kernel` or `neural`."
    )
    methods: Several[Annotated[str, one_of(METHODS)]] = Field(
        default=list(METHODS), description=f"Any of {', '.join(f'`{name}`' for name in METHODS)}."
    )
    notions: AcceptanceNotions = ["dp"]
    max_gap: Rate = Field(
        default=0.02, description="The bound on the counted gap on the training rows."
    )
    relaxation: Literal["smooth", "hinge", "linear"] = Field(
        default="smooth",
        description="How the bound is met. `hinge` and `linear` (for linear `ferm` only) also give "
        "linear and kernel models the hinge loss.",
    )
    movable: Several[Text] = Field(
        default=["numeric"],
        description="The columns that the attacker moves: `numeric`, `all` or a list.",
    )
    train_rho: Radius = Field(
        default=0.25,
        description="The radius that `rerm` and `rferm` train at, in standard deviations.",
    )
    rhos: Several[Radius] = Field(
        default=[0, 0.05, 0.1, 0.25, 0.5, 1],
        description="The radii at which every model is evaluated.",
    )
    folds: Annotated[Whole, Field(ge=2, le=100)] = Field(default=3, description="Validation folds.")
    linear: LinearConfig = Field(
        default=LinearConfig(), description="Settings of the linear family."
    )
    kernel: KernelConfig = Field(
        default=KernelConfig(), description="Settings of the kernel family."
    )
    neural: NeuralConfig = Field(
        default=NeuralConfig(), description="Settings of the neural family."
    )

    @model_validator(mode="after")
    def _relaxation_can_run(self) -> Self:
        fair = [METHODS[name] for name in self.methods if METHODS[name].fair]
        robust_bound = self.train_rho > 0 and any(method.robust for method in fair)
        for model in self.models if fair else ():
            check_choices(model, self.relaxation, robust_bound)
        return self

    def jobs(self, data: DataPlan, seed: int) -> list[Job]:
        return plan_robust(self, data, seed)
