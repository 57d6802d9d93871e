"""The files that users read, from the cached results."""

from collections.abc import Iterable, Iterator

import pandas as pd

from steadfair.core.store import Tree
from steadfair.data.write import csv_text
from steadfair.models.file import model_bytes
from steadfair.workflow.aggregate import model_path
from steadfair.workflow.folder import REPORT, ResultsFolder


def publish(
    folder: ResultsFolder,
    key: str,
    report: Tree,
    studies: list[Tree],
    fits: Iterable[tuple[tuple[str, str, int], Tree]],
) -> None:
    """`fits` pairs a study, data set and seed with a tree that holds models for them."""
    files: dict[str, bytes] = {}
    models: dict[str, list[str]] = {}  # a model's own path → every path that it is published at
    for study in studies:
        for table in ("runs", "summary"):
            files[f"{study['study']}/{table}.csv"] = csv_text(pd.DataFrame(study[table])).encode()
        files |= {path: text.encode() for path, text in study["texts"].items()}
        models |= {run["model_file"]: [run["model_file"]] for run in study["runs"]}
        for path, model in study["copies"].items():
            models.setdefault(model, []).append(path)
    files |= report["files"]

    def contents() -> Iterator[tuple[str, bytes]]:
        waiting = dict(models)
        for place, fit in fits:
            for name, model in fit["models"].items():
                if paths := waiting.pop(model_path(*place, name), None):
                    content = model_bytes(model)
                    yield from ((path, content) for path in paths)
        if waiting:
            raise LookupError(f"No fit holds the model {next(iter(waiting))}.")
        # The report comes last: where it stands, all that it speaks of does too.
        yield from sorted(files.items(), key=lambda file: file[0] == REPORT)

    names = [*files, *(path for paths in models.values() for path in paths)]
    folder.publish(key, names, contents())
