"""A job while it runs: its settings, its inputs, its log, and the saving of its result."""

import json
import os
import sys
import time
import traceback
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TextIO

from steadfair.core.errors import InputError
from steadfair.core.fingerprint import code_digest, text_digest
from steadfair.core.store import Tree, load_tree, save_tree

PLAN_VARIABLE = "STEADFAIR_PLAN"
PROBLEM = "steadfair: error: "
_PROGRESS_SECONDS = 30


@dataclass
class Task:
    settings: dict[str, Any]
    inputs: dict[str, list[Path]]
    output: Path  # the run's results folder
    threads: int
    title: str
    terminal: TextIO
    key: str = ""  # the hash that names the job
    _said: float = time.monotonic()

    def load(self, name: str) -> Tree:
        (path,) = self.inputs[name]
        return load_tree(path)

    def load_all(self, name: str) -> Iterator[Tree]:
        return map(load_tree, self.inputs[name])

    def progress(self, done: int, total: int) -> None:
        if time.monotonic() - self._said >= _PROGRESS_SECONDS:
            self._said = time.monotonic()
            for stream in (self.terminal, sys.stderr):
                print(f"{self.title}: {done:,} of {total:,}", file=stream, flush=True)


def _check_code(code: dict[str, Any]) -> None:
    script = Path(sys.argv[0])
    if text_digest(script, code["files"]) != code["text"] and code_digest(script) != code["tree"]:
        raise InputError("steadfair's code changed while this job waited. Start the run again.")


def run(step: Callable[[Task], Tree]) -> None:
    """Run a script's step as `script.py KEY THREADS LOG`, from the plan that the run began with."""
    key, threads, log = sys.argv[1:]
    name = Path(sys.argv[0]).stem
    plan = json.loads(Path(os.environ[PLAN_VARIABLE]).read_bytes())
    job, output = plan["jobs"][name][key], Path(plan["output"])
    inputs = {role: [output / file for file in files] for role, files in job["inputs"].items()}
    terminal = os.fdopen(os.dup(2), "w")
    task = Task(job["settings"], inputs, output, int(threads), job["title"], terminal, key)
    try:
        with Path(log).open("w") as file:
            os.dup2(file.fileno(), 1)
            os.dup2(file.fileno(), 2)
        began = time.process_time()
        _check_code(plan["code"][name])
        result = step(task)
        _check_code(plan["code"][name])  # some modules are imported late
        save_tree(result, output / job["file"])
        print(f"{task.title}: done. Processor seconds: {began:.2f} to start,", end=" ")
        print(f"{time.process_time() - began:.2f} to work.")
    except Exception as error:
        expected = isinstance(error, InputError | OSError)
        cause = str(error) if expected else f"{type(error).__name__}: {error} (details in {log})"
        print(f"{PROBLEM}{task.title}: {cause}", file=terminal, flush=True)
        if not expected:
            traceback.print_exc()
        sys.exit(f"{PROBLEM}{task.title}: {cause}")
