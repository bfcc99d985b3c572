"""A store in a local or mounted folder."""

# ruff: noqa: PTH102, PTH105, PTH108, PTH123 (pathlib costs more than writing a small file)

import contextlib
import functools
import os
import shutil
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from cyclicdask.errors import StoreError
from cyclicdask.store.folder import TEMPORARY, new_token

SYNCS_AT_ONCE = 16
"""A file system joins syncs that wait together into one flush."""
LARGE_BYTES = 2**19
BUFFER_BYTES = 2**13
"""Stating it spares each file the question whether it is a terminal."""


@functools.cache
def _syncers(process: int) -> ThreadPoolExecutor:
    """For each process, as a forked one has none of its parent's threads."""
    return ThreadPoolExecutor(SYNCS_AT_ONCE, "cyclicdask-sync")


def _sync(*paths: str) -> None:
    for path in paths:
        descriptor = os.open(path, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


def _sync_together(paths: Sequence[str]) -> None:
    shares = min(SYNCS_AT_ONCE, 1 + len(paths) // 3)
    others = [_syncers(os.getpid()).submit(_sync, *paths[i::shares]) for i in range(1, shares)]
    _sync(*paths[::shares])
    for other in others:
        other.result()


@dataclass(frozen=True, slots=True)
class LocalFolder:
    root: Path

    def url(self, path: str = "") -> str:
        return str(self.root / path)

    def read(self, path: str) -> bytes:
        with open(f"{self.root}/{path}", "rb", buffering=0) as file:
            return file.readall()

    def names(self, path: str) -> list[str]:
        try:
            return sorted(entry.name for entry in os.scandir(self.root / path) if not entry.name.startswith(TEMPORARY))
        except (FileNotFoundError, NotADirectoryError):
            return []

    def walk(self, path: str) -> Iterator[tuple[str, int]]:
        for folder, _, names in os.walk(self.root / path):
            for file in (Path(folder, name) for name in sorted(names)):
                with contextlib.suppress(FileNotFoundError):
                    stat = file.stat()
                    yield file.relative_to(self.root).as_posix(), stat.st_size * (stat.st_nlink == 1)

    def _make_folders(self, path: str, made: set[str]) -> None:
        """Those above a path. `made` gains them, up to the root."""
        if (folder := path.rpartition("/")[0]) in made:
            return
        if folder:
            self._make_folders(folder, made)
            with contextlib.suppress(FileExistsError):
                os.mkdir(f"{self.root}/{folder}")
        elif not self.root.is_dir():
            self.root.mkdir(parents=True, exist_ok=True)
        made.add(folder)

    def _to_sync(self, folders: Iterable[str]) -> list[str]:
        return [f"{self.root}/{folder}" for folder in folders] if os.name == "posix" else []

    def put(self, files: Iterable[tuple[str, Sequence[Any] | str]]) -> None:
        """A large file is synced while the next is made, and the rest together at the end."""
        syncs, pending, folders = [], [], set[str]()
        with self._writing():
            for path, content in files:
                self._make_folders(path, folders)
                size = self._write(target := f"{self.root}/{path}", content)
                if size is not None and size >= LARGE_BYTES:
                    syncs.append(_syncers(os.getpid()).submit(_sync, target))
                elif size is not None:
                    pending.append(target)
            _sync_together(pending + self._to_sync(folders))
            for sync in syncs:
                sync.result()

    def _write(self, target: str, content: Sequence[Any] | str) -> int | None:
        """The bytes that were written; None for a hard link."""
        with contextlib.suppress(FileNotFoundError):
            os.unlink(target)  # a retried task must not write through a hard link
        if isinstance(content, str):
            try:
                os.link(f"{self.root}/{content}", target)
                return None
            except OSError:
                content = [self.read(content)]
        with open(target, "wb", BUFFER_BYTES) as file:
            return sum(map(file.write, list[Any](content)))

    @contextlib.contextmanager
    def _draft(self, path: str, content: bytes) -> Iterator[tuple[str, str]]:
        """A durable copy of the content beside the path, and the path."""
        target, folders = f"{self.root}/{path}", set[str]()
        draft = f"{target.rpartition('/')[0]}/{TEMPORARY}{new_token()}"
        try:
            with self._writing():
                self._make_folders(path, folders)
                self._write(draft, [content])
                _sync(draft)
                yield draft, target
                _sync_together(self._to_sync(folders))
        finally:
            with contextlib.suppress(OSError):
                os.unlink(draft)

    def create(self, path: str, content: bytes) -> bool:
        with self._draft(path, content) as (draft, target):
            try:
                os.link(draft, target)
                return True
            except FileExistsError:  # also what NFS answers when it resends a link that succeeded
                return self.read(path) == content

    def replace(self, path: str, content: bytes) -> None:
        with self._draft(path, content) as (draft, target):
            os.replace(draft, target)

    def delete(self, path: str) -> None:
        with self._writing(), contextlib.suppress(FileNotFoundError):
            shutil.rmtree(self.root / path) if (self.root / path).is_dir() else (self.root / path).unlink()

    @contextlib.contextmanager
    def _writing(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise StoreError(
                f"cannot write to the store {self.root}: {error.strerror}. Finished work is kept. "
                "Free some space or fix the permissions, then run the command again."
            ) from error
