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


def run(context: typer.Context) -> None:
    """Run a config FILE, or the demo without one. Snakemake's options may follow."""
    options = [_shipped_profile(argument) for argument in context.args]
    if options and not options[0].startswith("-"):
        options = ["--configfile", str(_config_file(options[0])), *options[1:]]
    own = ["--snakefile", str(ROOT / "Snakefile")]
    own += ["--workflow-profile", str(ROOT / "profiles" / "default")]
    if not any(option.startswith(("--profile", "--executor")) for option in options):
        own += ["--cores", "all"]  # a later --cores replaces it
    os.execv(sys.executable, [sys.executable, "-m", "snakemake", *own, *options])


def prune(
    files: Annotated[
        list[str] | None,
        typer.Argument(help="The configs whose cached steps to keep; the demo by default."),
    ] = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only count.")] = False,
) -> None:
    """Delete the cached steps that none of these configs needs. Published results stay."""
    from steadfair.workflow.run import Run

    choices = [[_config_file(name)] for name in files] if files else [[]]
    runs = [Run.from_config(ROOT, choice, {}) for choice in choices]
    keep = set().union(*(each.cached_files() for each in runs))
    for folder in {each.folder.path.resolve(): each.folder for each in runs}.values():
        count, size = folder.prune(keep, dry_run)
        done = "Would delete" if dry_run else "Deleted"
        typer.echo(f"{done} {count:,} cached files ({size / 1e6:,.1f} MB) in {folder.cache}.")
