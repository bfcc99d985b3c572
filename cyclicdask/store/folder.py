"""The few operations that the store needs of a file system or an object store."""

import secrets
import time
from collections.abc import Iterable, Iterator
from typing import Protocol

TEMPORARY = ".tmp-"
File = tuple[str, bytes | memoryview | str]
"""A path with its content, or with the path of another file that has the same content."""


def new_token() -> str:
    """Make a name that no other writer has. Tokens sort by time."""
    return f"{time.time_ns() // 1000:014x}-{secrets.token_hex(6)}"


def token_time(token: str) -> float:
    """Tell when a token was made, in seconds since 1970."""
    return int(token[:14], 16) / 1e6


class Folder(Protocol):
    """Paths are relative, with `/`. A write is durable when it returns. Failures raise `StoreError`."""

    def url(self, path: str = "") -> str: ...

    def read(self, path: str) -> bytes:
        """Read a whole file, or raise `FileNotFoundError`."""

    def names(self, path: str) -> list[str]:
        """List what is directly below a path, sorted and without temporary files."""

    def walk(self, path: str) -> Iterator[tuple[str, int]]:
        """List every file below a path, with the bytes that deleting it would free."""

    def put(self, files: Iterable[File]) -> None:
        """Write files that no one reads yet."""

    def create(self, path: str, content: bytes) -> bool:
        """Make a whole file appear, unless one is there. Tell whether the file there has this content."""

    def replace(self, path: str, content: bytes) -> None:
        """Replace a file, so that readers see either the old content or the new."""

    def delete(self, path: str) -> None:
        """Delete a file, or all that is below a path."""
