"""The jobs that every study starts from: download, prepare and split."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from steadfair.core.errors import InputError
from steadfair.core.fingerprint import file_digest
from steadfair.core.jobs import Job, Size
from steadfair.core.limits import check_limit
from steadfair.data.config import DatasetConfig, Study, rows_for
from steadfair.data.sources import SOURCES


@dataclass(frozen=True)
class DataPlan:
    name: str
    config: DatasetConfig
    prepare: Job
    size: Size

    def split(
        self, study: Study, seed: int, *, rows: int | None = None, seen: Sequence[str] = ()
    ) -> Job:
        """`rows` overrides the study's. Rows marked in a `seen` column are never test rows."""
        settings = study.split.model_dump() | {
            "seed": seed,
            "test_share": study.test_share,
            "rows": rows or rows_for(study.rows, self.name),
            # The published sizes of one built-in exceed what its split leaves by a row.
            "may_lack": 1 if self.config.builtin else 0,
            "seen": sorted(set(seen)),
        }
        return Job("split", settings, {"data": self.prepare}, self.size.cost(passes=10))


def existing_file(path: str, key: str) -> Path:
    file = Path(path).expanduser()
    if not file.is_file():
        raise InputError(f"{key}: there is no file {path!r} (looked from {Path.cwd()}).")
    return file


def _guess_size(file: Path) -> Size:
    """About one encoded cell for two bytes of CSV; other formats are some six times denser."""
    plain = file.suffix.lower() in (".csv", ".tsv", ".txt")
    return Size(rows=1 + file.stat().st_size * (1 if plain else 6) // 100, columns=50)


def plan_data(name: str, config: DatasetConfig, studies: Sequence[Study]) -> DataPlan:
    """`studies` are all that use this data set: a column that one reserves is an input to none."""
    reserved = [study.reserved() for study in studies]
    splits = [study.split for study in studies]
    settings = config.model_dump(mode="json") | {
        # As pairs, since their order counts and a job's name does not see a mapping's order.
        "groups": config.groups and list(config.model_dump(mode="json")["groups"].items()),
        "text": sorted(
            {column for each in reserved for column in each.text}
            | {split.person for split in splits if split.person}
        ),
        "numbers": sorted({column for each in reserved for column in each.numbers}),
        "marks": sorted({column for each in reserved for column in each.marks}),
        "times": sorted({split.time for split in splits if split.time}),
        "everything": any(each.everything for each in reserved),
    }
    inputs = {}
    if config.builtin:
        source = SOURCES[config.builtin]
        size = Size(config.size or source.size.rows, source.size.columns)
        check_limit("rows", size.rows, f"datasets.{name}", "Lower its `size`.")
        settings |= {"size": size.rows, "sha256": source.sha256, "credit": source.credit}
        if source.url:
            inputs["file"] = Job("download", {"url": source.url, "sha256": source.sha256})
    else:
        file = existing_file(str(config.path), f"datasets.{name}.path")
        size = _guess_size(file)
        settings |= {"path": str(file), "sha256": file_digest(file), "credit": None}
    return DataPlan(name, config, Job("prepare", settings, inputs, size.cost()), size)
