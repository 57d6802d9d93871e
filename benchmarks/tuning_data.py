"""The jobs of config/thesis.yaml, run in this process, for the tuning benchmarks."""

import runpy
import time
from collections import Counter
from functools import cache
from pathlib import Path
from types import SimpleNamespace

from steadfair.core.jobs import Job
from steadfair.core.store import Tree
from steadfair.data.plan import plan_data
from steadfair.workflow.config import load_config

ROOT = Path(__file__).parents[1]
SECONDS: Counter[str] = Counter()  # of processor time, for each step


def planned(study: str, dataset: str, seed: int, changes: Tree | None = None) -> Job:
    """The study's evaluate job. `changes` are merged into the config."""
    config = load_config([ROOT / "config/thesis.yaml"], changes)
    data = plan_data(dataset, config.datasets[dataset], [config.studies[study]])
    return config.studies[study].jobs(data, seed)[0]


@cache
def result(job: Job) -> Tree:
    """What the workflow's script returns for this job."""
    inputs = {name: [result(each) for each in job.upstream(name)] for name in job.inputs}
    task = SimpleNamespace(
        settings=job.settings,
        inputs=inputs,
        output=Path("results"),
        threads=1,
        progress=None,
        load=lambda name: inputs[name][0],
        load_all=inputs.get,
    )
    main = runpy.run_path(str(ROOT / "workflow_scripts" / f"{job.step}.py"))["main"]
    start = time.process_time()
    tree = main(task)
    SECONDS[job.step] += time.process_time() - start
    return tree
