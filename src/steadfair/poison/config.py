"""Config of a poison study."""

from collections import Counter
from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from steadfair.core.jobs import Job
from steadfair.core.schema import Count, Rate, Schema, Several, Share, Text, Whole, one_of
from steadfair.data.config import AcceptanceNotions, Reserved
from steadfair.data.plan import DataPlan
from steadfair.poison.methods import METHODS
from steadfair.poison.plan import plan_poison
from steadfair.poison.problem import FEWEST_STEPS, MOST_STEPS, MOST_UNITS, ROBUSTNESS, STEPS
from steadfair.study.config import Study

# Kind → the keys that it needs, and those that it may also have.
_ATTACK_KEYS = {
    "none": ((), ()),
    "margin": (("share",), ()),
    "group_margin": (("share", "group"), ()),
    "random": (("share",), ("group", "label")),
    "region": (("share", "column", "end"), ()),
    "decoy": (("share",), ()),
}


class AttackConfig(Schema):
    kind: Annotated[str, one_of(_ATTACK_KEYS)] = Field(
        description="`none`, `margin`, `group_margin`, `random`, `region` or `decoy`."
    )
    share: Share | None = Field(
        default=None, description="The share of all training rows whose labels are flipped."
    )
    group: Text | None = Field(
        default=None, description="For `group_margin` and `random`: the group that is attacked."
    )
    label: Literal["favourable", "unfavourable"] | None = Field(
        default=None, description="For `random`: flip only the rows with this true label."
    )
    column: Text | None = Field(default=None, description="For `region`: a numeric input.")
    end: Literal["low", "high"] | None = Field(
        default=None, description="For `region`: which end of `column` is flipped."
    )

    @model_validator(mode="after")
    def _keys_suit_kind(self) -> Self:
        needed, optional = _ATTACK_KEYS[self.kind]
        given = self.model_dump(exclude_none=True, exclude={"kind"})
        for key in needed:
            if key not in given:
                raise ValueError(f"the attack {self.kind!r} needs `{key}`")
        for key in given:
            if key not in needed + optional:
                raise ValueError(f"the attack {self.kind!r} takes no `{key}`")
        return self


def _kind_alone(given: Any) -> Any:
    return {"kind": given} if isinstance(given, str) else given


class PoisonStudy(Study):
    RUN_KEYS: ClassVar = ("notion", "attack", "clean_share", "method")

    kind: Literal["poison"] = Field(description="`poison`.")
    attacks: Several[Annotated[AttackConfig, BeforeValidator(_kind_alone)]] = Field(
        default=[AttackConfig(kind="none"), AttackConfig(kind="margin", share=0.2)],
        description="Simulated attacks on the training labels.",
    )
    clean_shares: Several[Share] | None = Field(
        default=[0.05], description="Sizes of the clean set, as shares of the training rows."
    )
    trusted: Text | None = Field(
        default=None,
        description="A yes/no column that marks the rows whose labels are known to be right. "
        "It takes the place of `attacks` and `clean_shares`.",
    )
    methods: Several[Annotated[str, one_of(METHODS)]] = Field(
        default=list(METHODS),
        description=f"Any of {', '.join(f'`{name}`' for name in METHODS)}. A defence brings "
        "`clean_only` with it, and `trusted` brings `repair`.",
    )
    notions: AcceptanceNotions = ["dp"]
    max_gap: Rate = Field(
        default=0.05, description="The bound on the counted gap on the training rows."
    )
    hidden: list[Annotated[Count, Field(le=MOST_UNITS)]] = Field(
        default=[],
        max_length=8,
        description="The number of ReLU units in each hidden layer. With none, models are linear.",
    )
    steps: Annotated[Whole, Field(ge=FEWEST_STEPS, le=MOST_STEPS)] = Field(
        default=STEPS,
        description="Gradient steps for each model, each on up to 4,096 rows. Up to ten times as "
        "many are taken where one label is under a tenth of the rows.",
    )
    robustness: Rate = Field(
        default=ROBUSTNESS,
        description="The weight of `fr_train`'s second discriminator. The cross-entropy on the "
        "training labels gets the rest.",
    )
    folds: Annotated[Whole, Field(ge=2, le=20)] = Field(
        default=3, description="Folds of the clean rows, to validate methods that learn from them."
    )

    @model_validator(mode="before")
    @classmethod
    def _real_use_defaults(cls, given: Any) -> Any:
        real = isinstance(given, dict) and given.get("trusted") is not None
        return {"attacks": ["none"], "clean_shares": None} | given if real else given

    @model_validator(mode="after")
    def _real_or_simulated(self) -> Self:
        if (self.trusted is None) == (self.clean_shares is None):
            raise ValueError("give either `clean_shares`, to simulate clean rows, or `trusted`")
        if self.trusted is not None and self.attacks != [AttackConfig(kind="none")]:
            raise ValueError("`trusted` takes the table's labels as they are; leave out `attacks`")
        return self

    def named_attacks(self) -> dict[str, AttackConfig]:
        """An attack is called by its kind; where that repeats, by its share and place too."""
        kinds = Counter(attack.kind for attack in self.attacks)
        names = [a.kind if kinds[a.kind] == 1 else f"{a.kind}-{a.share}" for a in self.attacks]
        return {
            name if names.count(name) == 1 else f"{name}-{place}": attack
            for place, (name, attack) in enumerate(zip(names, self.attacks, strict=True), 1)
        }

    def reserved(self) -> Reserved:
        return Reserved(marks=() if self.trusted is None else (self.trusted,))

    def jobs(self, data: DataPlan, seed: int) -> list[Job]:
        return plan_poison(self, data, seed)
