"""A store in a local or mounted folder."""

import contextlib
import os
import shutil
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from cyclicdask.errors import StoreError
from cyclicdask.store.folder import TEMPORARY, File, new_token

SYNCS_AT_ONCE = 16
"""A file system joins syncs that wait together into one flush."""


def _sync(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


@dataclass(frozen=True, slots=True)
class LocalFolder:
    """A `Folder` on a file system."""

    root: Path

    def url(self, path: str = "") -> str:
        return str(self.root / path)

    def read(self, path: str) -> bytes:
        return (self.root / path).read_bytes()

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

    def _folders_above(self, path: str) -> list[Path]:
        """List the folders that must be synced for a new file to be durable. Windows cannot sync a folder."""
        return [self.root / folder for folder in Path(path).parents] if os.name == "posix" else []

    def put(self, files: Iterable[File]) -> None:
        syncs = []
        folders = set()
        with self._writing(), ThreadPoolExecutor(SYNCS_AT_ONCE) as pool:
            for path, content in files:
                self._write(self.root / path, content)
                syncs.append(pool.submit(_sync, self.root / path))
                folders.update(self._folders_above(path))
            syncs += [pool.submit(_sync, folder) for folder in folders]
            for sync in syncs:
                sync.result()

    def _write(self, target: Path, content: bytes | memoryview | str) -> None:
        target.parent.mkdir(parents=True, exist_ok=True)
        target.unlink(missing_ok=True)  # a retried task must not write through a hard link
        if not isinstance(content, str):
            target.write_bytes(content)
            return
        try:
            os.link(self.root / content, target)
        except OSError:
            target.write_bytes(self.read(content))

    @contextlib.contextmanager
    def _draft(self, path: str, content: bytes) -> Iterator[Path]:
        """Write a durable temporary file beside `path`, for the caller to move into place."""
        draft = (self.root / path).with_name(TEMPORARY + new_token())
        try:
            with self._writing():
                self._write(draft, content)
                _sync(draft)
                yield draft
                for folder in self._folders_above(path):
                    _sync(folder)
        finally:
            with contextlib.suppress(OSError):
                draft.unlink()

    def create(self, path: str, content: bytes) -> bool:
        with self._draft(path, content) as draft:
            try:
                os.link(draft, self.root / path)
                return True
            except FileExistsError:  # also what NFS answers when it resends a link that succeeded
                return self.read(path) == content

    def replace(self, path: str, content: bytes) -> None:
        with self._draft(path, content) as draft:
            draft.replace(self.root / path)

    def delete(self, path: str) -> None:
        target = self.root / path
        with self._writing(), contextlib.suppress(FileNotFoundError):
            if target.is_dir():
                shutil.rmtree(target)
            else:
                target.unlink()

    @contextlib.contextmanager
    def _writing(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise StoreError(
                f"cannot write to the store {self.root}: {error.strerror}. Finished work is kept. "
                "Free some space or fix the permissions, then run the command again."
            ) from error
