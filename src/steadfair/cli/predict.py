"""`steadfair predict`: a saved model, with its preprocessing, applied to a raw table."""

from pathlib import Path
from typing import Annotated

import typer

from steadfair.cli import options
from steadfair.core.errors import InputError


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
        raise InputError(f"{model} needs no column of old predictions. Leave out --old.")
    old = old or loaded.old_column
    text = [*loaded.text_columns, *([old] if old else [])]
    cells = read_cells(table, [*text, *loaded.number_columns], True, layout)
    if positions(cells.header, column):
        raise InputError(f"{table} already has a column {column!r}. Name another with --column.")
    frame = to_frame(cells, text=text, numbers=loaded.number_columns, others=False, decimal=decimal)
    result = cells.as_typed()
    result[column] = loaded.predict(frame, old=frame[old] if old else None)
    write_csv(result, output, options.csv_separator(output, cells.separator))
    typer.echo(f"Wrote {output}, with a prediction for each of its {len(result):,} rows.")
