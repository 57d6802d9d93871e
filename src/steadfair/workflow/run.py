"""One run of a plan: what the Snakefile asks about each job, and what happens around them."""

import json
import os
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from shlex import join
from typing import Any, Self

from steadfair.core.errors import InputError
from steadfair.core.fingerprint import digest
from steadfair.core.store import load_tree, whole_file
from steadfair.core.task import PLAN_VARIABLE, PROBLEM
from steadfair.workflow.folder import REPORT, ResultsFolder

# One thread in every library keeps sums in one order, so figures do not depend on the cores.
# A job's `threads` go to independent fits instead.
_ONE_THREAD = ("OMP", "OPENBLAS", "MKL", "NUMBA", "VECLIB_MAXIMUM")


class Run:
    def __init__(self, plan: dict[str, Any], root: Path) -> None:
        self.plan = plan
        self.root = root
        self.folder = ResultsFolder(Path(plan["output"]))
        self.snapshot = self.folder.cache.absolute() / "plans" / f"{digest(plan)}.json"

    @classmethod
    def from_config(cls, root: Path, files: Sequence[Path], overrides: Mapping[str, Any]) -> Self:
        """`root` holds the Snakefile. Without `files`, the run is the demo."""
        from steadfair.workflow.config import load_config
        from steadfair.workflow.plan import input_files, make_plan

        config = load_config(files or [root / "config" / "config.yaml"], overrides)
        run = cls(make_plan(config, root / "workflow_scripts"), root)
        if files_in_the_way := list(filter(Path.is_file, (run.folder.path / "_").parents)):
            raise InputError(f"`output` must be a folder, but {files_in_the_way[0]} is a file.")
        run._protect(input_files(run.plan))
        if not run.is_published():  # a published file may have been deleted
            (run.folder.path / run.plan["target"]).unlink(missing_ok=True)
        return run

    @classmethod
    def from_snapshot(cls, root: Path) -> Self:
        """For a queued job: the plan as it stood when the run began."""
        return cls(json.loads(Path(os.environ[PLAN_VARIABLE]).read_bytes()), root)

    def _protect(self, inputs: set[Path]) -> None:
        published = {(self.folder.path / name).resolve() for name in self.folder.published()}
        for path in inputs:
            if path.resolve() in published:
                raise InputError(
                    f"{path} is a result of the last run in {self.folder.path}, which this run "
                    "would replace. Copy it elsewhere first, or choose another `output`."
                )

    def job(self, step: str, key: str) -> dict[str, Any]:
        return self.plan["jobs"][step][key]

    def path(self, relative: str) -> str:
        return str(self.folder.path / relative)

    def inputs(self, step: str, key: str) -> list[str]:
        roles = self.job(step, key)["inputs"].values()
        return [self.path(file) for file in dict.fromkeys(f for files in roles for f in files)]

    def command(self, step: str) -> str:
        """The step's script as a shell command. It still needs its key, threads and log."""
        compiled = self.folder.cache.absolute() / "compiled"
        caches = {
            "NUMBA_CACHE_DIR": compiled / "numba",
            "JAX_COMPILATION_CACHE_DIR": compiled / "jax",
        }
        variables = {name: os.environ.get(name, str(path)) for name, path in caches.items()} | {
            **{f"{library}_NUM_THREADS": "1" for library in _ONE_THREAD},
            "JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS": "0",
            "XLA_FLAGS": "--xla_cpu_multi_thread_eigen=false",
            "PJRT_NPROC": "1",
        }
        script = self.root / "workflow_scripts" / f"{step}.py"
        settings = [f"{name}={value}" for name, value in variables.items()]
        return join(["env", *settings, sys.executable, str(script)])

    def is_published(self) -> bool:
        """Whether the folder holds this plan's results, all of them."""
        names = [self.plan["target"], REPORT, *self.folder.published()]
        whole = all((self.folder.path / name).is_file() for name in names)
        return whole and self.folder.claimed_by() == Path(self.plan["target"]).stem

    def begin(self) -> None:
        self.folder.lock()
        with whole_file(self.snapshot) as file:
            file.write(json.dumps(self.plan).encode())
        if not self.is_published():
            self.folder.claim(Path(self.plan["target"]).stem)

    def findings(self) -> str:
        if not self.is_published():
            return ""
        sentences = load_tree(self.folder.path / self.plan["target"])["findings"]
        return "\n\n".join(["", *sentences, f"Report: {self.path(REPORT)}"])

    def problems(self) -> str:
        """Why jobs failed since the run began, from their logs."""
        began = self.snapshot.stat().st_mtime if self.snapshot.is_file() else float("inf")
        logs = [
            log for log in self.folder.path.glob("logs/*/*.log") if log.stat().st_mtime >= began
        ]
        texts = [log.read_text(errors="replace").partition(PROBLEM)[2].strip() for log in logs]
        causes = sorted(filter(None, texts))[:5]
        advice = "Finished steps are kept: run the same command again to go on."
        return "\n".join(["", *(PROBLEM + cause for cause in causes), advice])

    def cached_files(self) -> set[str]:
        return {job["file"] for jobs in self.plan["jobs"].values() for job in jobs.values()}
