"""`steadfair run` and `steadfair prune`: the workflow, from any folder."""

import os
import sys
from pathlib import Path
from typing import Annotated

import typer

from steadfair.core.errors import InputError

_PACKAGE = Path(__file__).parents[1]
# A wheel carries the workflow inside the package; an editable install leaves it in the checkout.
ROOT = (
    _PACKAGE / "shipped" if (_PACKAGE / "shipped" / "Snakefile").is_file() else _PACKAGE.parents[1]
)


def _config_file(name: str) -> Path:
    """The user's file or else, for a name such as config/thesis.yaml, the shipped one."""
    if Path(name).is_file():
        return Path(name)
    if Path(name).parent == Path("config") and (ROOT / name).is_file():
        return ROOT / name
    raise InputError(f"There is no config file {name!r}. `steadfair init` writes one.")


def _shipped_profile(argument: str) -> str:
    option, equals, name = argument.rpartition("=")
    if name == "profiles/slurm" and not Path(name).is_dir():
        return f"{option}{equals}{ROOT / name}"
    return argument


def _file_place(options: list[str]) -> int | None:
    """Where FILE stands. After an option, Snakemake would take it for a target of the demo."""
    for place, option in enumerate(options):
        named = place > 0 and options[place - 1].startswith("--") and "config" in options[place - 1]
        if named and options[place - 1].startswith("--configfile"):
            return None
        is_file = place == 0 or (option.lower().endswith((".yaml", ".yml")) and not named)
        if is_file and not option.startswith("-"):
            return place
    return None


def run(context: typer.Context) -> None:
    """Run a config FILE, or the demo without one. Snakemake's options may follow."""
    options = [_shipped_profile(argument) for argument in context.args]
    if (place := _file_place(options)) is not None:
        file = _config_file(options.pop(place))
        options = ["--configfile", str(file), *options]
    own = ["--snakefile", str(ROOT / "Snakefile")]
    own += ["--workflow-profile", str(ROOT / "profiles" / "default")]
    if not any(option.startswith(("--profile", "--executor")) for option in options):
        own += ["--cores", "all"]  # a later --cores replaces it
    os.execv(sys.executable, [sys.executable, "-m", "snakemake", *own, *options])


def prune(
    files: Annotated[list[str], typer.Argument(help="The configs whose cached steps to keep.")],
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only count.")] = False,
) -> None:
    """Delete the cached steps that none of these configs needs. Published results stay."""
    from steadfair.workflow.run import Run

    runs = [Run.from_config(ROOT, [_config_file(name)], {}) for name in files]
    keep = set().union(*(each.cached_files() for each in runs))
    for folder in {each.folder.path.resolve(): each.folder for each in runs}.values():
        count, size = folder.prune(keep, dry_run)
        done = "Would delete" if dry_run else "Deleted"
        typer.echo(f"{done} {count:,} cached files ({size / 1e6:,.1f} MB) in {folder.cache}.")
