"""The verdicts of a run that has ended."""

import json

from steadfair.core.errors import InputError
from steadfair.study.config import VERDICT
from steadfair.workflow.run import Run


def verdicts(run: Run) -> dict[str, str]:
    """Path → verdict. A verdict that an earlier run left in the folder never counts."""
    current, found = run.current(), {}
    for publication in run.plan.publications:
        for path in (path for path in publication.paths if path.endswith(f"/{VERDICT}")):
            if publication not in current:
                raise InputError(
                    f"This run did not write {run.path(path)}, so there is no verdict."
                )
            found[run.path(path)] = json.loads((run.folder.path / path).read_bytes())["verdict"]
    if not found:
        raise InputError("--gate has nothing to judge: give a study a limit, such as `max_gap`.")
    # Only a plain "pass" passes.
    return {path: v if v in ("pass", "fail") else "inconclusive" for path, v in found.items()}
