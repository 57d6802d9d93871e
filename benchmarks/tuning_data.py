"""The jobs of config/thesis.yaml, run in this process, for the benchmarks of the search."""

import runpy
import time
from collections import Counter
from functools import cache
from pathlib import Path
from types import SimpleNamespace
from typing import Any

from steadfair.core.jobs import Job
from steadfair.data.plan import plan_data
from steadfair.workflow.config import load_config

ROOT = Path(__file__).parents[1]
SECONDS: Counter[str] = Counter()  # of processor time, for each step


def planned(study: str, dataset: str, seed: int, changes: dict | None = None) -> Job:
    """The study's evaluate job. `changes` are merged into the config."""
    config = load_config([ROOT / "config/thesis.yaml"], changes)
    data = plan_data(dataset, config.datasets[dataset], [config.studies[study]])
    return config.studies[study].jobs(data, seed)[0]


@cache
def result(job: Job) -> Any:
    """What the workflow's script returns for this job."""
    inputs = {role: [result(each) for each in job.upstream(role)] for role in job.inputs}
    files = {"downloads": Path("results/downloads"), **job.files}
    task = SimpleNamespace(
        settings=lambda kind: job.settings,
        has=lambda role: role in inputs or role in job.files,
        file=files.get,
        files={},
        load=lambda role, kind: inputs[role][0],
        load_all=lambda role, kind: inputs.get(role, []),
        threads=1,
        progress=None,
    )
    main = runpy.run_path(str(ROOT / "workflow_scripts" / f"{job.step}.py"))["main"]
    start = time.process_time()
    found = main(task)
    SECONDS[job.step] += time.process_time() - start
    return found
