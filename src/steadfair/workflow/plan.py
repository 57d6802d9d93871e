"""From a config to the graph of jobs, each named by a hash of all that it depends on."""

from dataclasses import asdict
from pathlib import Path
from typing import Any

from steadfair.core import fingerprint
from steadfair.core.errors import InputError
from steadfair.core.jobs import Cost, Job
from steadfair.core.limits import check_limit
from steadfair.data.plan import DataPlan, plan_data
from steadfair.workflow.config import Config

Plan = dict[str, Any]


class _Graph:
    def __init__(self, scripts: Path) -> None:
        self.scripts = scripts
        self.jobs: dict[str, dict[str, Any]] = {}  # step → key → what its process is told
        self.files: dict[Job, str] = {}
        self.count = 0

    def add(self, job: Job, context: str) -> str:
        """Enter a job and all that it reads. Equal jobs become one. Returns its cached file."""
        if job in self.files:
            return self.files[job]
        inputs = {role: [self.add(up, context) for up in job.upstream(role)] for role in job.inputs}
        code = fingerprint.code_digest(self.scripts / f"{job.step}.py")
        key = fingerprint.digest([job.step, job.settings, inputs, code])
        self.files[job] = f"cache/{job.step}/{key}.npz"
        if key not in self.jobs.setdefault(job.step, {}):
            self.count += 1
            check_limit("jobs", self.count, "The run", "Split it into several configs.")
            self.jobs[job.step][key] = asdict(job.cost) | {
                "title": f"{job.step} ({context})",
                "file": self.files[job],
                "settings": job.settings,
                "inputs": inputs,
            }
        return self.files[job]

    def code(self, step: str) -> dict[str, Any]:
        script = self.scripts / f"{step}.py"
        own = fingerprint.sources(script)[0]
        files = sorted(str(file.relative_to(fingerprint.PACKAGE)) for file in own)
        text = fingerprint.text_digest(script, files)
        return {"tree": fingerprint.code_digest(script), "files": files, "text": text}


def _model(job: dict[str, Any]) -> dict[str, Any]:
    """What a job's settings say of a model that is not ours."""
    model = job["settings"].get("model")
    return model if isinstance(model, dict) else {}


def input_files(plan: Plan) -> set[Path]:
    """The user's own tables and model files."""
    jobs = [job for step in plan["jobs"].values() for job in step.values()]
    paths = {part.get("path") for job in jobs for part in (job["settings"], _model(job))}
    return {Path(path) for path in paths if path}


def _provenance(config: Config, data: dict[str, DataPlan], graph: _Graph) -> dict[str, Any]:
    scripts = [graph.scripts / f"{step}.py" for step in sorted([*graph.jobs, "report", "publish"])]
    libraries = {"snakemake"}.union(*(fingerprint.sources(script)[1] for script in scripts))
    versions = {library: fingerprint.version(library) for library in sorted(libraries)}
    for jobs in graph.jobs.values():
        for job in jobs.values():
            versions |= _model(job).get("libraries", {})
    return {
        "steadfair": fingerprint.version("steadfair"),
        "code": fingerprint.digest([fingerprint.code_digest(script) for script in scripts]),
        "libraries": versions,
        "data": {name: plan.prepare.settings["sha256"] for name, plan in data.items()},
        "config": config.model_dump(mode="json", exclude={"output"}),
    }


def _aggregate(name: str, config: Config, data: dict[str, DataPlan], graph: _Graph) -> Job:
    study = config.studies[name]
    parts, results = [], []
    for dataset in study.datasets:
        graph.add(data[dataset].prepare, dataset)
        for seed in config.seeds:
            try:
                jobs = study.jobs(data[dataset], seed)
            except InputError as error:
                raise InputError(f"Study {name!r} on {dataset!r}: {error}") from None
            for job in jobs:
                graph.add(job, f"{name}, {dataset}, seed {seed}")
                parts.append({"dataset": dataset, "seed": seed})
                results.append(job)
    settings = {"study": name, "keys": study.RUN_KEYS, "parts": parts}
    aggregate = Job("aggregate", settings, {"results": results}, Cost(memory_mb=2000))
    graph.add(aggregate, name)
    return aggregate


def make_plan(config: Config, scripts: Path) -> Plan:
    """Everything that a run's jobs need, as plain JSON. They never read the config itself."""
    data = {}
    for name, dataset in config.datasets.items():
        if studies := [study for study in config.studies.values() if name in study.datasets]:
            data[name] = plan_data(name, dataset, studies)
    graph = _Graph(scripts)
    aggregates = [_aggregate(name, config, data, graph) for name in config.studies]

    provenance = _provenance(config, data, graph)
    report = Job(
        "report",
        {"provenance": provenance, "datasets": list(data)},
        {"studies": aggregates, "data": [plan.prepare for plan in data.values()]},
        Cost(memory_mb=2000, minutes=30),
    )
    # Each fit once, with where its models belong.
    fits = {
        (study, part["dataset"], part["seed"], graph.files[fit]): fit
        for study, aggregate in zip(config.studies, aggregates, strict=True)
        for part, result in zip(
            aggregate.settings["parts"], aggregate.upstream("results"), strict=True
        )
        for fit in result.upstream("fit")
    }
    publish = Job(
        "publish",
        {"fits": [place[:3] for place in fits]},
        {"report": report, "studies": aggregates, "fits": list(fits.values())},
        Cost(memory_mb=2000, minutes=60),
    )
    return {
        "output": str(Path(config.output).expanduser()),
        "target": graph.add(publish, "all studies"),
        "jobs": graph.jobs,
        "code": {step: graph.code(step) for step in graph.jobs},
    }
