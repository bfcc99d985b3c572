"""A store in a local or mounted folder."""

import contextlib
import os
import shutil
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from cyclicdask.errors import StoreError
from cyclicdask.store.folder import TEMPORARY, new_token


def _sync(path: Path) -> None:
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
        with open(f"{self.root}/{path}", "rb", buffering=0) as file:  # noqa: PTH123 (once a chunk, so it counts)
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
        with self._writing():
            written, folders = [], set[Path]()
            for path, content in files:
                target = self.root / path
                if target.parent not in folders:
                    target.parent.mkdir(parents=True, exist_ok=True)
                    folders.update(target.parents[: path.count("/") + 1])
                target.unlink(missing_ok=True)  # a retried task must not write through a hard link
                if isinstance(content, str):
                    try:
                        target.hardlink_to(self.root / content)
                        continue
                    except OSError:
                        shutil.copyfile(self.root / content, target)
                else:
                    with target.open("wb") as file:
                        file.writelines(list[Any](content))
                written.append(target)
            for target in [*written, *(folders if os.name == "posix" else ())]:
                _sync(target)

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
