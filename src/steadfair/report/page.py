"""The report: one self-contained page, with its figures and tables as files too."""

import json
from base64 import b64encode
from collections.abc import Callable, Iterable
from dataclasses import replace
from io import BytesIO
from typing import Any

import pandas as pd
import yaml
from jinja2 import Environment, PackageLoader, StrictUndefined

from steadfair.core.store import Tree
from steadfair.report import poison, robust, update
from steadfair.report.cautions import cautions
from steadfair.report.latex import latex_table
from steadfair.report.parts import Figure, Section, StudyResult
from steadfair.report.style import use_style

SECTIONS: dict[str, Callable[[StudyResult], Section]] = {
    "update": update.section,
    "robust": robust.section,
    "poison": poison.section,
}


def _rendered(figure: Figure, form: str) -> bytes:
    file = BytesIO()
    undated = {"CreationDate": None} if form == "pdf" else {}
    figure.drawing.savefig(file, format=form, dpi=170, metadata=undated)
    figure.drawing.set_layout_engine("none")  # laid out once, for every format
    return file.getvalue()


def _without_blanks(value: Any) -> Any:
    if not isinstance(value, dict):
        return value
    return {k: _without_blanks(v) for k, v in value.items() if v not in (None, [], {})}


def build_report(studies: Iterable[Tree], datasets: dict[str, Tree], provenance: Tree) -> Tree:
    """`files` maps paths in the results folder to their content; `findings` is for the terminal."""
    use_style()
    sections, images = {}, {}
    files = {"run.json": json.dumps(provenance, indent=2, ensure_ascii=False).encode()}
    for study in studies:
        name = study["study"]
        config = provenance["config"]["studies"][name]
        result = StudyResult(name, config, pd.DataFrame(study["runs"]), study["details"], datasets)
        section = SECTIONS[config["kind"]](result)
        sections[name] = replace(section, warnings=[*section.warnings, *cautions(result)])
        for figure in section.figures:
            for form in ("png", "pdf"):
                files[f"{name}/figures/{figure.name}.{form}"] = _rendered(figure, form)
            images[name, figure.name] = b64encode(
                files[f"{name}/figures/{figure.name}.png"]
            ).decode()
        for table in section.tables:
            files[f"{name}/tables/{table.name}.tex"] = latex_table(table).encode()

    settings = _without_blanks(provenance["config"])
    loader = PackageLoader("steadfair.report")
    templates = Environment(loader=loader, autoescape=True, undefined=StrictUndefined)
    page = templates.get_template("report.html").render(
        sections=sections,
        images=images,
        datasets=datasets,
        provenance=provenance,
        settings=yaml.safe_dump(
            settings, sort_keys=False, default_flow_style=None, allow_unicode=True
        ),
    )
    findings = [
        f"{name}: {sentence}"
        for name, section in sections.items()
        for sentence in (*section.findings, *(f"Caution: {each}" for each in section.warnings))
    ]
    return {"files": files | {"report.html": page.encode()}, "findings": findings}
