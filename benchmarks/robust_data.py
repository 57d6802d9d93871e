"""Built-in data as the robust study sees it, for the robust benchmarks."""

from pathlib import Path
from typing import Any

from steadfair.data.config import DatasetConfig
from steadfair.data.download import fetch
from steadfair.data.plan import plan_data
from steadfair.data.prepare import load_frame, prepare
from steadfair.data.splits import make_split
from steadfair.robust.rows import Rows


def load(seed: int, rows: int | None = None, **dataset: Any) -> Rows:
    """The study's own split and encoding, with the numeric columns movable."""
    job = plan_data("data", DatasetConfig(**dataset), []).prepare
    files = job.upstream("file") if job.inputs else []
    content = b"".join(fetch(**file.settings, folder=Path("results/downloads")) for file in files)
    data = prepare(load_frame(job.settings, content), job.settings)
    split = make_split(data, seed=seed, rows=rows)
    return Rows.from_trees(data.to_tree(), vars(split), ["numeric"])
