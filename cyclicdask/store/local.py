"""A store in a local or mounted folder."""

# ruff: noqa: PTH103, PTH108, PTH123 (pathlib costs more than writing a small file)

import contextlib
import os
import shutil
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from cyclicdask.errors import StoreError
from cyclicdask.store.folder import TEMPORARY, new_token

SYNCS_AT_ONCE = 8
"""A file system joins syncs that wait together into one flush."""
LARGE_BYTES = 2**19


def _sync(*paths: str | Path) -> None:
    for path in paths:
        descriptor = os.open(path, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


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

    def put(self, files: Iterable[tuple[str, Sequence[Any] | str]]) -> None:
        """A large file is synced while the next is made, and the rest together at the end."""
        with self._writing(), ThreadPoolExecutor(SYNCS_AT_ONCE) as pool:
            root, syncs, pending, folders = str(self.root), [], [], set()
            for path, content in files:
                target = f"{root}/{path}"
                if (folder := target.rpartition("/")[0]) not in folders:
                    os.makedirs(folder, exist_ok=True)
                while folder not in folders and len(folder) >= len(root):
                    folders.add(folder)
                    folder = folder.rpartition("/")[0]
                size = self._write(target, content)
                if size is not None and size >= LARGE_BYTES:
                    syncs.append(pool.submit(_sync, target))
                elif size is not None:
                    pending.append(target)
            pending += folders if os.name == "posix" else ()
            shares = min(SYNCS_AT_ONCE, 1 + len(pending) // 6)
            syncs += [pool.submit(_sync, *pending[i::shares]) for i in range(1, shares)]
            _sync(*pending[::shares])
            for sync in syncs:
                sync.result()

    def _write(self, target: str, content: Sequence[Any] | str) -> int | None:
        """The bytes that were written; None for a hard link."""
        with contextlib.suppress(FileNotFoundError):
            os.unlink(target)  # a retried task must not write through a hard link
        if isinstance(content, str):
            try:
                os.link(self.root / content, target)
                return None
            except OSError:
                content = [self.read(content)]
        with open(target, "wb") as file:
            file.writelines(list[Any](content))
            return file.tell()

    @contextlib.contextmanager
    def _draft(self, path: str, content: bytes) -> Iterator[tuple[Path, Path]]:
        """A durable copy of the content beside the path, and the path."""
        draft = Path(path).with_name(TEMPORARY + new_token()).as_posix()
        try:
            self.put([(draft, [content])])
            with self._writing():
                yield self.root / draft, self.root / path
                if os.name == "posix":
                    _sync((self.root / path).parent)
        finally:
            with contextlib.suppress(OSError):
                (self.root / draft).unlink()

    def create(self, path: str, content: bytes) -> bool:
        with self._draft(path, content) as (draft, target):
            try:
                target.hardlink_to(draft)
            except FileExistsError:  # also what NFS answers when it resends a link that succeeded
                return self.read(path) == content
        return True

    def replace(self, path: str, content: bytes) -> None:
        with self._draft(path, content) as (draft, target):
            draft.replace(target)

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
