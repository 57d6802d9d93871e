"""`steadfair predict`: a saved model, with its preprocessing, applied to a raw table."""

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from steadfair.cli import options
from steadfair.core.errors import InputError, listing

if TYPE_CHECKING:
    import pandas as pd


def _notes(known: dict[str, set[str]], frame: "pd.DataFrame") -> Iterator[str]:
    """The model predicts for any row, so a table that has drifted would pass in silence."""
    from steadfair.data.text import canonical

    empty = frame.isna()
    for name, column in frame.items():
        values = column.cat.categories if name in known else ()
        if empty[name].all():
            yield f"Column {name!r} is empty in every row."
        elif new := [value for value in values if canonical(value) not in known[str(name)]]:
            yield (
                f"Column {name!r} holds values not seen in training: {listing(new, 4)} "
                f"(rows: {column.isin(new).sum():,})."
            )
    if len(frame.columns) > 1 and (bare := empty.all(axis=1)).any():
        yield f"Rows with no input at all: {bare.sum():,}, the first being row {bare.idxmax()}."


def predict(
    model: Annotated[Path, typer.Argument(help="A .skops file from a study's results.")],
    table: Annotated[Path, typer.Argument(help="CSV, TSV, Parquet or Excel, with its inputs.")],
    output: Annotated[Path, typer.Option(metavar="FILE", help="The CSV or TSV file to write.")],
    old: Annotated[
        str | None,
        typer.Option(metavar="COL", help="The old model's predictions, for a `hold` model."),
    ] = None,
    trust: Annotated[
        list[str] | None,
        typer.Option(metavar="TYPE", help="A further type that the model file may hold."),
    ] = None,
    column: Annotated[str, typer.Option(metavar="NAME", help="The new column.")] = "prediction",
    header_row: options.HeaderRow = None,
    separator: options.Separator = None,
    decimal: options.Decimal = None,
    sheet: options.Sheet = None,
    encoding: options.Encoding = None,
) -> None:
    """Copy a table, and add a column with a saved model's predictions."""
    from steadfair.data.formats import read_cells
    from steadfair.data.header import positions
    from steadfair.data.tables import Layout, to_frame
    from steadfair.data.write import write_csv
    from steadfair.models.file import load_model

    options.check_outputs([output], [model, table])
    options.check_csv_name(output)
    layout = Layout(header_row, separator, decimal, sheet, encoding)
    loaded = load_model(model, trust=trust or ())
    if old and loaded.old_column is None:
        # Not an error: a deployment script should outlive a release that needs no repair.
        typer.echo(f"Note: {model} needs no column of old predictions; --old is unused.", err=True)
        old = None
    old = old or loaded.old_column
    text = [*loaded.text_columns, *([old] if old else [])]
    cells = read_cells(table, [*text, *loaded.number_columns], True, layout)
    if positions(cells.header, column):
        raise InputError(f"{table} already has a column {column!r}. Name another with --column.")
    frame = to_frame(cells, text=text, numbers=loaded.number_columns, others=False, decimal=decimal)
    result = cells.as_typed()
    try:
        result[column] = loaded.predict(frame, old=frame[old] if old else None)
    except InputError:
        raise
    except (LookupError, TypeError, ValueError) as error:
        raise InputError(
            f"{model} is damaged, or its estimator cannot read {table}: {error!r}"
        ) from error
    write_csv(result, output, options.csv_separator(output, cells.separator))
    for note in _notes(loaded.model.categories(), frame):
        typer.echo(f"Note: {note}", err=True)
    typer.echo(f"Wrote {output}, with the column {column!r} (rows: {len(result):,}).")
