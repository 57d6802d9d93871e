"""Config of a data set, and the keys that every kind of study has."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, Literal, Self

from pydantic import Discriminator, Field, Tag, model_validator

from steadfair.core.errors import suggestion
from steadfair.core.schema import Count, Name, Number, Schema, Several, Share, Text, one_of
from steadfair.data.sources import SOURCES

if TYPE_CHECKING:
    from steadfair.core.jobs import Job
    from steadfair.data.plan import DataPlan


class Below(Schema):
    below: Number = Field(description="Rows whose value is under this number.")


def _form(value: Any) -> str:
    """Which member of a union applies, so that an error speaks of that one alone."""
    if isinstance(value, dict | Schema):
        return "(mapping)"
    return "(rest)" if value == "rest" else "(value)"


Rest = Annotated[Literal["rest"], Tag("(rest)")]
Values = Annotated[Several[Text], Tag("(value)")]
GroupRule = Annotated[Annotated[Below, Tag("(mapping)")] | Rest | Values, Discriminator(_form)]
RowCount = Annotated[
    Annotated[dict[Name, Count], Tag("(mapping)")] | Annotated[Count, Tag("(value)")],
    Discriminator(lambda value: "(mapping)" if isinstance(value, dict) else "(value)"),
]
AcceptanceNotions = Annotated[
    Several[Literal["dp", "eo", "eodds"]],
    Field(
        description="`dp` compares groups over all rows, `eo` over those with the favourable "
        "label, and `eodds` over each label in turn."
    ),
]


def rows_for(rows: dict[str, int] | int | None, dataset: str) -> int | None:
    return rows.get(dataset) if isinstance(rows, dict) else rows


def check_row_names(rows: dict[str, int] | int | None, datasets: list[str], key: str) -> None:
    for name in rows if isinstance(rows, dict) else ():
        if name not in datasets:
            raise ValueError(
                f"{key} names {name!r}, which is not among this study's data sets. "
                + suggestion(name, datasets)
            )


class DatasetConfig(Schema):
    builtin: Annotated[str, one_of(SOURCES)] | None = Field(
        None,
        description="`adult`, `german`, `compas`, `arrhythmia` or `synthetic`. "
        "Other keys override its own.",
    )
    path: Text | None = Field(None, description="Your table: CSV, TSV, Parquet or Excel.")
    target: Text = Field(description="The label column.")
    favourable: Several[Text] = Field(description="The label or labels that a person wants.")
    unfavourable: Annotated[Rest | Values, Discriminator(_form)] | None = Field(
        None, description="The other labels, or `rest`. Needed when there are more than two."
    )
    sensitive: Several[Text] = Field(
        description="The group column, or several whose combinations are the groups."
    )
    groups: dict[Text, GroupRule] | None = Field(
        None,
        description="Group name → a list of values, `{below: x}` or `rest`. The first match "
        "counts; rows that match none are dropped and counted.",
    )
    features: Several[Text] | None = Field(None, description="Inputs to keep. All by default.")
    drop: list[Text] | Several[Text] = Field([], description="Columns to leave out.")
    use_sensitive: bool = Field(False, description="Whether the sensitive columns are inputs.")
    encoding: Literal["onehot", "ordinal"] = Field("onehot", description="How text is encoded.")
    header_row: Count | None = Field(None, description="The header's line, from 1, if not found.")
    separator: Text | None = Field(None, description="The cell separator, if not found.")
    decimal: Literal[".", ","] | None = Field(None, description="The decimal mark, if ambiguous.")
    sheet: Text | None = Field(None, description="The Excel sheet.")
    charset: Text | None = Field(None, description="The text encoding, if it is misread: `cp1250`.")
    size: Count | None = Field(None, description="Rows to generate for `synthetic`; 4,000.")

    @model_validator(mode="before")
    @classmethod
    def _builtin_defaults(cls, given: Any) -> Any:
        if not isinstance(given, dict) or given.get("builtin") is None:
            return given
        if str(given["builtin"]) not in SOURCES:
            name = given["builtin"]
            raise ValueError(f"there is no built-in {name!r}. {suggestion(name, SOURCES)}")
        defaults = dict(SOURCES[given["builtin"]].defaults)
        # Values that belong to one column mean nothing for another.
        for column, values in ("target", ("favourable", "unfavourable")), ("sensitive", ["groups"]):
            if given.get(column, defaults[column]) not in (defaults[column], [defaults[column]]):
                defaults = {key: value for key, value in defaults.items() if key not in values}
        return defaults | given

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if (self.builtin is None) == (self.path is None):
            raise ValueError("give either `builtin` or `path`")
        if self.target in [*self.sensitive, *(self.features or [])]:
            raise ValueError(f"the target {self.target!r} cannot be an input or a group column")
        if self.groups is not None and (len(self.sensitive) > 1 or len(self.groups) < 2):
            raise ValueError("`groups` needs exactly one sensitive column and at least two groups")
        if self.groups is not None and list(self.groups.values()).count("rest") > 1:
            raise ValueError("only one group can be `rest`")
        if self.size is not None and self.builtin != "synthetic":
            raise ValueError("`size` is for the `synthetic` data set; a study has `rows`")
        return self


class SplitConfig(Schema):
    time: Text | None = Field(None, description="Test on the latest rows by this column.")
    person: Text | None = Field(None, description="Keep rows that share this column together.")

    @model_validator(mode="after")
    def _one_way(self) -> Self:
        if self.time and self.person:
            raise ValueError("give `time` or `person`, not both")
        return self


@dataclass(frozen=True)
class Reserved:
    """Columns that a study reads for its own ends. They are never a model's inputs."""

    text: tuple[str, ...] = ()
    numbers: tuple[str, ...] = ()
    marks: tuple[str, ...] = ()  # yes/no columns; they reach a step as 0.0 and 1.0
    everything: bool = False  # keep every column, for a saved model that may ask for any


class Study(Schema):
    """What the workflow needs of a kind of study."""

    # The columns of runs.csv that tell runs of one data set and seed apart.
    RUN_KEYS: ClassVar[tuple[str, ...]]

    kind: str = Field(description="`update`, `robust` or `poison`.")
    datasets: Several[Name] = Field(description="Names from `datasets`.")
    test_share: Share = Field(0.25, description="The share of rows held out for the final figures.")
    split: SplitConfig = Field(SplitConfig(), description="Random, or by `time` or `person`.")
    rows: RowCount | None = Field(
        None, description="Training rows to use: a count, or data set → count. All by default."
    )

    @model_validator(mode="before")
    @classmethod
    def _random_split(cls, given: Any) -> Any:
        spelled_out = isinstance(given, dict) and given.get("split") == "random"
        return given | {"split": {}} if spelled_out else given

    @model_validator(mode="after")
    def _rows_name_datasets(self) -> Self:
        check_row_names(self.rows, self.datasets, "`rows`")
        return self

    def reserved(self) -> Reserved:
        return Reserved()

    def jobs(self, data: "DataPlan", seed: int) -> list["Job"]:
        """The evaluation jobs for one data set and seed.

        Each has an input `fit`: the job or jobs whose trees hold `models`, name → model tree.
        Each returns `runs` (rows of runs.csv, with a model's name as `model_file`), and may return
        `details` (for the report) and `deliver` (file name → text, or → {"model": name}), which
        is published for the first seed under OUTPUT/STUDY/DATASET/.
        """
        raise NotImplementedError
