"""The results folder: who holds it, what is published in it, and what its cache may lose."""

import fcntl
import json
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO

from steadfair.core.errors import InputError
from steadfair.core.store import whole_file

REPORT = "report.html"


class ResultsFolder:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.cache = path / "cache"
        self.scratch = self.cache / "publish"
        self._manifest = path / ".published.json"
        self._claim = self.cache / "claim"
        self._lock: IO[str] | None = None

    def lock(self) -> None:
        """Hold the folder until this process ends, however it ends."""
        self.cache.mkdir(parents=True, exist_ok=True)
        self._lock = (self.cache / "lock").open("a")
        try:
            fcntl.lockf(self._lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except (BlockingIOError, PermissionError):
            raise InputError(
                f"Another run is using {self.path}. Wait for it, or choose another `output`."
            ) from None

    @contextmanager
    def _editing(self) -> Iterator[None]:
        """One process at a time changes the published files: a job can outlive its run."""
        with (self.cache / "editing").open("a") as file:
            fcntl.lockf(file, fcntl.LOCK_EX)
            yield

    def claimed_by(self) -> str | None:
        """The key of the one publish job whose files may stand here."""
        return self._claim.read_text() if self._claim.is_file() else None

    def claim(self, key: str) -> None:
        """Take the published files down, so that none outlives the config that made it."""
        with self._editing():
            self._withdraw()
            with whole_file(self._claim) as file:
                file.write(key.encode())

    def published(self) -> list[str]:
        """The files that steadfair put here, relative to the folder. It removes no others."""
        return json.loads(self._manifest.read_bytes()) if self._manifest.is_file() else []

    def _withdraw(self) -> None:
        for marker in self.scratch.glob("*.npz"):
            marker.unlink()
        files = [self.path / name for name in self.published()]
        for file in sorted(files, key=lambda file: file.name != REPORT):
            file.unlink(missing_ok=True)
        folders = {folder for file in files for folder in file.parents}
        for folder in sorted(folders - {self.path, *self.path.parents}, reverse=True):
            with suppress(OSError):  # it holds files of the user's
                folder.rmdir()
        self._manifest.unlink(missing_ok=True)

    def publish(self, key: str, names: list[str], contents: Iterable[tuple[str, bytes]]) -> None:
        with self._editing():
            if self.claimed_by() != key:
                raise InputError(f"A later run has taken over {self.path}.")
            self._withdraw()
            try:
                self._write(names, contents)
            except Exception:
                self._withdraw()
                raise

    def _write(self, names: list[str], contents: Iterable[tuple[str, bytes]]) -> None:
        """The names are recorded first, so that the next run clears up after a crash."""
        self.scratch.mkdir(parents=True, exist_ok=True)
        if taken := [name for name in names if (self.path / name).exists()]:
            raise InputError(
                f"{self.path / taken[0]} is in the way, and this folder has no record of writing "
                "it. Move or delete it, or choose another `output`."
            )
        with whole_file(self._manifest) as file:
            file.write(json.dumps(names).encode())
        for name, content in contents:
            with whole_file(self.path / name, self.scratch) as file:
                file.write(content)

    def _cached(self) -> Iterator[Path]:
        for pattern in ("*/*.npz", "*/.*.partial", "plans/*.json"):
            yield from self.cache.glob(pattern)

    def prune(self, keep: set[str], dry_run: bool = False) -> tuple[int, int]:
        """Delete cached files that are not in `keep`, with their logs. Returns files and bytes."""
        if not self.cache.is_dir():
            return 0, 0
        self.lock()
        # The marker of what is published now stays with it.
        keep = keep | {str(path.relative_to(self.path)) for path in self.scratch.glob("*.npz")}
        unused = [path for path in self._cached() if str(path.relative_to(self.path)) not in keep]
        size = sum(path.stat().st_size for path in unused)
        if not dry_run:
            for path in unused:
                path.unlink()
                (self.path / "logs" / path.parent.name / f"{path.stem}.log").unlink(missing_ok=True)
            shutil.rmtree(self.cache / "compiled", ignore_errors=True)
        return len(unused), size
