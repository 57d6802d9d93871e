"""Cached files. Each holds one tree: dicts and lists of plain values, arrays and bytes."""

import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any
from uuid import uuid4

import numpy as np

Tree = dict[str, Any]


@contextmanager
def whole_file(path: Path, scratch: Path | None = None) -> Iterator[IO[bytes]]:
    """Open a file that appears at `path` complete or not at all."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = (scratch or path.parent) / f".{uuid4().hex}.partial"
    try:
        with partial.open("wb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def save_tree(tree: Tree, path: Path) -> None:
    arrays: dict[str, Any] = {}

    def set_aside(value: Any) -> Any:
        if isinstance(value, np.generic):
            return value.item()
        if not isinstance(value, np.ndarray | bytes):
            raise TypeError(f"A cached tree cannot hold a {type(value).__name__}.")
        name = str(len(arrays))
        is_bytes = isinstance(value, bytes)
        arrays[name] = np.frombuffer(value, np.uint8) if is_bytes else value
        return {"\0bytes" if is_bytes else "\0array": name}

    outline = json.dumps(tree, default=set_aside).encode()
    with whole_file(path) as file:
        np.savez(file, allow_pickle=False, outline=np.frombuffer(outline, np.uint8), **arrays)


def load_tree(path: Path) -> Tree:
    with np.load(path, allow_pickle=False) as arrays:

        def put_back(node: Tree) -> Any:
            if "\0bytes" in node:
                return arrays[node["\0bytes"]].tobytes()
            return arrays[node["\0array"]] if "\0array" in node else node

        return json.loads(arrays["outline"].tobytes(), object_hook=put_back)
