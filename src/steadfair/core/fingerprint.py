"""Hashes of code, data and library versions: what a cached file's name is made from."""

import ast
import hashlib
import json
import sys
from collections.abc import Iterator
from functools import cache
from importlib import metadata
from importlib.util import find_spec
from pathlib import Path
from typing import Any

PACKAGE = Path(__file__).parents[1]
# Import name → distribution, for the libraries whose version can change a figure.
LIBRARIES = {
    "cvxpy": "cvxpy",
    "jax": "jax",
    "matplotlib": "matplotlib",
    "numba": "numba",
    "numpy": "numpy",
    "optax": "optax",
    "pandas": "pandas",
    "pyarrow": "pyarrow",
    "python_calamine": "python-calamine",
    "scipy": "scipy",
    "seaborn": "seaborn",
    "sklearn": "scikit-learn",
    "skops": "skops",
}
version = cache(metadata.version)
_distributions = cache(metadata.packages_distributions)


def digest(value: Any) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:20]


def file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _imports(node: ast.AST) -> Iterator[str]:
    if isinstance(node, ast.Import):
        yield from (alias.name for alias in node.names)
    elif isinstance(node, ast.ImportFrom):
        yield from (f"{node.module}.{alias.name}" for alias in node.names)
    elif not (isinstance(node, ast.If) and getattr(node.test, "id", "") == "TYPE_CHECKING"):
        for child in ast.iter_child_nodes(node):
            if not isinstance(child, ast.expr):
                yield from _imports(child)


@cache
def _parse(path: Path) -> tuple[str, frozenset[str]]:
    """A hash of the syntax tree, blind to comments, layout and docstrings, and its imports."""
    tree = ast.parse(path.read_bytes(), path)
    for node in ast.walk(tree):
        documented = ast.Module | ast.ClassDef | ast.FunctionDef
        if isinstance(node, documented) and ast.get_docstring(node, clean=False) is not None:
            del node.body[0]
    return digest(ast.dump(tree)), frozenset(_imports(tree))


def _own_files(name: str) -> Iterator[Path]:
    """The files of this package that importing a dotted name runs."""
    path = PACKAGE
    for part in name.split(".")[1:]:
        path /= part
        yield from filter(Path.is_file, (path / "__init__.py", path.with_suffix(".py")))


@cache
def sources(script: Path) -> tuple[frozenset[Path], frozenset[str]]:
    """The package's modules and the libraries that a script imports, however indirectly."""
    files: set[Path] = set()
    libraries: set[str] = set()
    waiting = [script]
    while waiting:
        for name in _parse(waiting.pop())[1]:
            top = name.partition(".")[0]
            if top == "steadfair":
                new = set(_own_files(name)) - files
                files |= new
                waiting += new
            elif top in LIBRARIES:
                libraries.add(LIBRARIES[top])
    return frozenset(files), frozenset(libraries)


@cache
def code_digest(script: Path) -> str:
    files, libraries = sources(script)
    folders = {file.parent for file in files}
    templates = sorted(each for folder in folders for each in folder.glob("templates/*"))
    return digest(
        [
            _parse(script)[0],
            [_parse(file)[0] for file in sorted(files)],
            [file_digest(file) for file in templates],
            {library: version(library) for library in libraries},
        ]
    )


def text_digest(script: Path, files: list[str]) -> str:
    """A quick hash of a step's files as they stand, to notice an edit while its job waited."""
    return digest([file_digest(path) for path in (script, *(PACKAGE / file for file in files))])


@cache
def library_stamp(module: str) -> dict[str, str]:
    """What identifies the code behind a top-level module: its library's version or, for the
    user's own module, its source and that of all it imports."""
    stamps: dict[str, str] = {}
    waiting, seen = [module], {"None", *sys.stdlib_module_names}  # None: a relative import
    while waiting:
        name = waiting.pop()
        if name in seen:
            continue
        seen.add(name)
        if name in LIBRARIES:
            stamps[LIBRARIES[name]] = version(LIBRARIES[name])
        elif spec := find_spec(name):
            folders = list(map(Path, spec.submodule_search_locations or ()))
            places = folders or [Path(str(spec.origin))]
            if any({"site-packages", "dist-packages"} & set(place.parts) for place in places):
                stamps |= {each: version(each) for each in _distributions().get(name, [])}
                continue
            files = sorted(file for folder in folders for file in folder.rglob("*.py"))
            parsed = [_parse(file) for file in files or places if file.suffix == ".py"]
            stamps[name] = "source " + digest([tree for tree, _ in parsed])
            waiting += [each.partition(".")[0] for _, imports in parsed for each in imports]
    return dict(sorted(stamps.items()))
