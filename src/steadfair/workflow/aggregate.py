"""A study's runs as one table, with their summary and the names of their published files."""

from collections.abc import Iterable
from typing import Any

import pandas as pd

from steadfair.core.store import Tree


def model_path(study: str, dataset: str, seed: int, name: str) -> str:
    return f"{study}/models/{dataset}/seed{seed}-{name}.skops"


def summarise(runs: pd.DataFrame, keys: list[str]) -> pd.DataFrame:
    """Means and standard deviations over seeds. A yes/no column becomes its share of seeds."""
    figures = runs.drop(columns=[*keys, "seed"]).select_dtypes(["number", "bool"]).astype(float)
    grouped = figures.groupby([runs[key] for key in keys], sort=False, dropna=False)
    summary = grouped.agg(["mean", "std"])
    summary.columns = [name if how == "mean" else f"{name}_std" for name, how in summary.columns]
    summary.insert(0, "seeds", grouped.size().to_numpy())
    return summary.reset_index()


def aggregate(settings: dict[str, Any], results: Iterable[Tree]) -> Tree:
    study, parts = settings["study"], settings["parts"]
    runs, details, texts, copies = [], [], {}, {}
    for part, result in zip(parts, results, strict=True):
        dataset, seed = part["dataset"], part["seed"]
        for run in result["runs"]:
            path = model_path(study, dataset, seed, run["model_file"])
            runs.append(part | run | {"model_file": path})
        details.append(part | result.get("details", {}))
        for name, content in result.get("deliver", {}).items() if seed == parts[0]["seed"] else ():
            path = f"{study}/{dataset}/{name}"
            if isinstance(content, str):
                texts[path] = content
            else:
                copies[path] = model_path(study, dataset, seed, content["model"])
    summary = summarise(pd.DataFrame(runs), ["dataset", *settings["keys"]]).to_dict("records")
    tables = {"runs": runs, "summary": summary}
    return {"study": study, "details": details, "texts": texts, "copies": copies} | tables
