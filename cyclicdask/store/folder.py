"""Files in a local folder. These few operations are all that the store needs of a file system."""

import contextlib
import os
import secrets
import shutil
import time
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from cyclicdask.errors import CyclicdaskError

TEMPORARY = ".tmp-"


def new_token() -> str:
    """A name that no other writer has. Tokens sort by time."""
    return f"{time.time_ns() // 1000:014x}-{secrets.token_hex(6)}"


def _sync(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


@dataclass(frozen=True, slots=True)
class Folder:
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

    def put(self, files: Iterable[tuple[str, Sequence[Any] | str]]) -> None:
        """Write files that no one else writes, each from buffers or as a copy of a path. Durable on return."""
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

    def create(self, path: str, content: bytes) -> bool:
        """Make a whole file appear, unless one is there. Returns whether the file there has this content."""
        target = self.root / path
        draft = Path(path).with_name(TEMPORARY + new_token()).as_posix()
        try:
            self.put([(draft, [content])])
            with self._writing():
                try:
                    target.hardlink_to(self.root / draft)
                except FileExistsError:  # also what NFS answers when it resends a link that succeeded
                    return self.read(path) == content
                if os.name == "posix":
                    _sync(target.parent)
            return True
        finally:
            with contextlib.suppress(OSError):
                self.delete(draft)

    def delete(self, path: str) -> None:
        (self.root / path).unlink(missing_ok=True)

    @contextlib.contextmanager
    def _writing(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise CyclicdaskError(
                f"cannot write to the store {self.root}: {error.strerror}. Finished work is kept. "
                "Free some space or fix the permissions, then run the command again."
            ) from error
