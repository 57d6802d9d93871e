"""The demo's time from cold caches, how much of it is start-up, and a dry run of the thesis.

python benchmarks/overhead.py [FOLDER]     FOLDER keeps the demo's results
"""

import os
import re
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

STEADFAIR = Path(sys.executable).with_name("steadfair")
COLD = {name: value for name, value in os.environ.items() if "_CACHE_DIR" not in name}


def timed(folder: Path, *options: str) -> tuple[float, float]:
    """Seconds on the clock and on the processors."""
    began, before = time.perf_counter(), resource.getrusage(resource.RUSAGE_CHILDREN)
    command = [STEADFAIR, "run", *options]
    subprocess.run(command, cwd=folder, env=COLD, check=True, capture_output=True)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return time.perf_counter() - began, sum(after[:2]) - sum(before[:2])


def main(folder: Path) -> None:
    clock, total = timed(folder, "--cores", "2")
    logs = "".join(log.read_text() for log in folder.glob("results/logs/*/*.log"))
    jobs = re.findall(r"([\d.]+) to start, ([\d.]+) to work", logs)
    start, work = (sum(map(float, column)) for column in zip(*jobs, strict=True))
    print(f"The demo: {clock:.0f} s on two cores, {total:.0f} processor seconds, {len(jobs)} jobs.")
    print(f"  Starting the jobs and importing libraries: {start:.0f} s ({start / total:.0%})")
    print(
        f"  Snakemake and the rest: {total - start - work:.0f} s ({1 - (start + work) / total:.0%})"
    )
    print(f"  The jobs' work, with compiling: {work:.0f} s ({work / total:.0%})")
    print(f"A second run: {timed(folder, '--cores', '2')[0]:.1f} s.")
    print(f"A dry run of config/thesis.yaml: {timed(folder, 'config/thesis.yaml', '-n')[0]:.0f} s.")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(sys.argv[1] if len(sys.argv) > 1 else scratch))
