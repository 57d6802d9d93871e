"""`steadfair audit`: a verdict on an update, from a table of predictions."""

import json
from pathlib import Path
from typing import Annotated, Literal

import typer

from steadfair.cli import options
from steadfair.core.errors import InputError

EXIT_CODES = {None: 0, "pass": 0, "fail": 1, "inconclusive": 3}


def audit(
    table: Annotated[Path, typer.Argument(help="CSV, TSV, Parquet or Excel; a row for each case.")],
    truth: Annotated[str, typer.Option(metavar="COL", help="The true labels; may have gaps.")],
    old: Annotated[str, typer.Option(metavar="COL", help="The old model's predictions.")],
    new: Annotated[str, typer.Option(metavar="COL", help="The new model's predictions.")],
    group: Annotated[
        list[str], typer.Option(metavar="COL", help="The groups. Repeat it for intersections.")
    ],
    notion: Annotated[
        Literal["dp", "eo"],
        typer.Option(help="dp counts all rows; eo those whose true label is favourable."),
    ] = "dp",
    favourable: Annotated[
        str | None, typer.Option(metavar="VALUE", help="The label that a person wants.")
    ] = None,
    max_gap: Annotated[
        float | None,
        typer.Option(metavar="X", help="Limit on the highest flip rate minus the lowest."),
    ] = None,
    max_flip_rate: Annotated[
        float | None, typer.Option(metavar="X", help="Limit on each group's own flip rate.")
    ] = None,
    form: Annotated[
        Literal["text", "json"], typer.Option("--format", help="What to print.")
    ] = "text",
    html: Annotated[Path | None, typer.Option(metavar="FILE", help="Also write a page.")] = None,
    flipped: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Also write the flipped rows, as CSV.")
    ] = None,
    header_row: options.HeaderRow = None,
    separator: options.Separator = None,
    decimal: options.Decimal = None,
    sheet: options.Sheet = None,
    encoding: options.Encoding = None,
) -> None:
    """Check whether a new model's mistakes fall on one group.

    A negative flip is a row that the old model got right and the new one gets wrong.

    Exits with 0 on a pass or with no limit, 1 on a fail, 2 on bad input, 3 when inconclusive.
    """
    from steadfair.core.store import whole_file
    from steadfair.data.formats import read_cells
    from steadfair.data.tables import Layout, to_frame
    from steadfair.data.write import write_csv
    from steadfair.report.audit import audit_html, audit_text
    from steadfair.update.audit import audit_update
    from steadfair.update.gate import Gate

    if notion == "eo" and favourable is None:
        raise InputError("--notion eo needs --favourable: the label that a person wants.")
    Gate(max_gap, max_flip_rate)  # refuses a bad limit before a large file is read
    options.check_outputs([html, flipped], [table])
    options.check_csv_name(flipped)
    named = [truth, old, new, *group]
    layout = Layout(header_row, separator, decimal, sheet, encoding)
    cells = read_cells(table, named, flipped is not None, layout)
    places = [cells.position(name) for name in named]
    if twice := [name for name, at in zip(named, places, strict=True) if places.count(at) > 1]:
        raise InputError(
            f"Column {twice[0]!r} is named twice. --truth, --old, --new and each --group "
            "need a column of their own."
        )
    frame = to_frame(cells, text=named, others=False)
    try:
        result = audit_update(
            frame[truth],
            frame[old],
            frame[new],
            sensitive_features=frame[group],
            notion=notion,
            favourable=favourable,
            max_gap=max_gap,
            max_flip_rate=max_flip_rate,
        )
    except InputError as error:
        raise InputError(f"{table}: {error}") from error

    if flipped is not None:
        rows = cells.take(result.flipped).as_typed()
        rows.insert(0, "row", rows.index, allow_duplicates=True)
        write_csv(rows, flipped, options.csv_separator(flipped, cells.separator))
    if html is not None:
        columns = {"True labels": truth, "Old model": old, "New model": new}
        page = audit_html(result, {"Table": table.name, **columns, "Groups": " & ".join(group)})
        with whole_file(html.resolve()) as file:
            file.write(page.encode(errors="replace"))
    typer.echo(json.dumps(result.to_dict(), indent=2) if form == "json" else audit_text(result))
    raise typer.Exit(EXIT_CODES[result.verdict])
