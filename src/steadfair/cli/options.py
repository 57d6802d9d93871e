"""Options and checks that several commands share."""

import os
from pathlib import Path
from typing import Annotated

import typer

from steadfair.core.errors import InputError

HeaderRow = Annotated[
    int | None, typer.Option(metavar="N", help="The header's row, from 1, if it is not found.")
]
Separator = Annotated[
    str | None, typer.Option(metavar="CHAR", help="The cell separator or `tab`, if not found.")
]
Decimal = Annotated[
    str | None, typer.Option(metavar="CHAR", help="The decimal mark, if it is ambiguous.")
]
Sheet = Annotated[str | None, typer.Option(metavar="NAME", help="The sheet of a workbook.")]
Encoding = Annotated[
    str | None,
    typer.Option(metavar="NAME", help="The text encoding, such as cp1252, if it is misread."),
]


def check_outputs(outputs: list[Path | None], inputs: list[Path]) -> None:
    """Refuse, before any work, to write over an input, a folder, a device or another output."""
    wanted = [path for path in outputs if path is not None]
    if len({path.resolve() for path in wanted}) < len(wanted):
        raise InputError(f"Two outputs are both named {wanted[-1]}. Give each its own file.")
    for path in wanted:
        if not path.parent.is_dir():
            raise InputError(f"Cannot write {path}: there is no folder {path.parent}. Create it.")
        if path.exists() and not path.is_file():
            raise InputError(f"The output {path} is not a file. Name a file to write.")
        if not os.access(path.resolve().parent, os.W_OK):
            raise InputError(f"Cannot write {path}: its folder is read-only.")
        if path.exists() and any(each.exists() and path.samefile(each) for each in inputs):
            raise InputError(f"The output {path} is also an input. Choose another name.")


def check_csv_name(output: Path | None) -> None:
    from steadfair.data.formats import PARQUET, WORKBOOKS

    if output is not None and output.suffix.lower() in (*PARQUET, *WORKBOOKS, ".zip"):
        raise InputError(f"{output} would hold CSV text. Give it a name ending in .csv or .tsv.")


def csv_separator(output: Path, of_input: str | None) -> str:
    """Tabs for a .tsv file. Semicolons are kept, since they go with decimal commas."""
    if ".tsv" in map(str.lower, output.suffixes):
        return "\t"
    return ";" if of_input == ";" else ","
