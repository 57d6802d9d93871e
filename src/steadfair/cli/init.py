"""`steadfair init`: a commented config to start from."""

import math
import re
import shlex
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from steadfair.cli import options
from steadfair.core.errors import InputError, listing

if TYPE_CHECKING:
    from steadfair.data.guess import Guess


def _yaml(value: Any) -> str:
    """One line of YAML, in which text is quoted so that `no` and `010` stay as typed."""
    import yaml

    if isinstance(value, list | tuple):
        return f"[{', '.join(map(_yaml, value))}]"
    if isinstance(value, str):
        return yaml.safe_dump(value, default_style='"', allow_unicode=True, width=math.inf).strip()
    return f"{value:.15g}"


def _config(**values: Any) -> str:
    from jinja2 import Environment, PackageLoader, StrictUndefined

    environment = Environment(
        loader=PackageLoader("steadfair.cli"),
        undefined=StrictUndefined,
        trim_blocks=True,
        keep_trailing_newline=True,
    )
    environment.filters["yaml"] = _yaml
    return environment.get_template("config.yaml.jinja").render(values)


def _dataset_name(table: Path | None) -> str:
    """The name becomes a folder in the study's results, beside `models` and `figures`."""
    if table is None:
        return "adult"
    name = "_".join(re.findall(r"\w+", table.name.partition(".")[0]))[:40]
    return "table" if name.casefold() in ("", "models", "figures", "tables") else name


def _summary(guess: "Guess") -> str:
    cut = "" if guess.below is None else f", cut at {guess.below:g}"
    lines = {
        "target": repr(guess.target),
        "favourable": f"{guess.favourable!r}, among {listing(guess.labels)}",
        "sensitive": listing(guess.sensitive) + cut,
        "inputs": listing(guess.inputs) or "none",
        "left out": listing(guess.drop) or "nothing",
    }
    if outputs := guess.outputs:
        lines["old model"], lines["new model"] = repr(outputs.old), repr(outputs.new)
        lines["trained on"] = (
            f"the rows marked in {outputs.trained_on!r}"
            if outputs.trained_on
            else "none of these rows; if they were, the figures are wrong until you mark them"
        )
    return "\n".join(f"  {key:12}{text}" for key, text in lines.items())


def init(
    table: Annotated[
        Path | None, typer.Argument(help="Your table. Without one, the config uses Adult.")
    ] = None,
    output: Annotated[Path, typer.Option(metavar="FILE", help="The config to write.")] = Path(
        "steadfair.yaml"
    ),
    target: Annotated[str | None, typer.Option(metavar="COL", help="The label column.")] = None,
    favourable: Annotated[
        str | None, typer.Option(metavar="VALUE", help="The label that a person wants.")
    ] = None,
    sensitive: Annotated[
        list[str] | None,
        typer.Option(metavar="COL", help="The groups. Repeat it for intersections."),
    ] = None,
    max_gap: Annotated[
        float | None,
        typer.Option(metavar="X", help="End the study in one model, judged against this limit."),
    ] = None,
    header_row: options.HeaderRow = None,
    separator: options.Separator = None,
    decimal: options.Decimal = None,
    sheet: options.Sheet = None,
    encoding: options.Encoding = None,
) -> None:
    """Write a commented config, guessing from the table what you do not say."""
    if output.exists():
        raise InputError(f"{output} exists already. Delete it, or name another with --output.")
    options.check_outputs([output], [])
    from steadfair.core.store import whole_file
    from steadfair.data.formats import read_cells
    from steadfair.data.guess import guess_roles
    from steadfair.data.tables import Layout
    from steadfair.metrics.checks import Limits

    Limits(max_gap)
    layout = Layout(header_row, separator, decimal, sheet, encoding)
    given = {key: value for key, value in vars(layout).items() if value is not None}
    guess = None
    if table is not None:
        named = [*([target] if target else []), *(sensitive or [])]
        cells = read_cells(table, named, True, layout)
        guess = guess_roles(cells, target, favourable, sensitive or [], decimal)
    elif target or favourable or sensitive or given:
        raise InputError("These options describe a table. Name it: steadfair init TABLE.")
    name = _dataset_name(table)
    config = _config(name=name, guess=guess, path=str(table), layout=given, max_gap=max_gap)
    with whole_file(output) as file:
        file.write(config.encode())
    typer.echo(f"Wrote {output}." + (f" Check these:\n{_summary(guess)}" if guess else ""))
    typer.echo(f"Then: steadfair run {shlex.quote(str(output))}")
