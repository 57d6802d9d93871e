"""A study's answer in a few lines, for the terminal and the top of the page."""

from collections.abc import Collection
from math import isnan
from pathlib import Path

from steadfair.report.numbers import interval, number
from steadfair.study.config import FINAL
from steadfair.study.result import Declared, Measure, StudyResult


def model_path(result: StudyResult, dataset: str, has_final: bool) -> str:
    return f"{result.name}/{dataset}/{FINAL}" if has_final else result.declared[dataset].model_file


def headline(declared: Declared) -> str:
    unjudged = "No limit judged" if declared.advised else "Not advised"
    return declared.verdict.capitalize() if declared.verdict else unjudged


def advice(declared: Declared) -> str:
    """What goes before the model's name."""
    if not declared.advised or declared.verdict == "fail":
        return "Do not ship"
    return "Best so far:" if declared.verdict == "inconclusive" else "Use"


def after(measure: Measure) -> str:
    if isnan(measure.low):
        return number(measure.after)
    return interval(measure.after, measure.low, measure.high)


def limit(measure: Measure) -> str:
    sign = "≤" if measure.better == "lower" else "≥"
    return "" if measure.limit is None else f"{sign} {measure.limit:.4g}"


def summary(result: StudyResult, folder: Path, published: Collection[str]) -> list[str]:
    lines = []
    for dataset, declared in result.declared.items():
        file = model_path(result, dataset, f"{result.name}/{dataset}/{FINAL}" in published)
        lines += [
            f"{result.name}: {headline(declared)} on {dataset}. "
            f"{advice(declared)} {declared.method}, {folder / file}",
            f"  {declared.finding}",
        ]
        width = max([len(each.name) for each in declared.measures], default=0)
        lines += [f"  {'':{width}}  {declared.baseline} → {declared.method}"] if width else []
        for each in declared.measures:
            figures = f"{number(each.before)} → {after(each)}"
            line = f"  {each.name:{width}}  {figures:30}  {limit(each)}  {each.verdict or ''}"
            lines.append(line.rstrip())
        if declared.cautions:
            lines.append(f"  Cautions in the report: {len(declared.cautions)}")
    return lines
