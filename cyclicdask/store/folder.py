"""The few operations that the store needs of a file system or an object store."""

import secrets
import time
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, Protocol

TEMPORARY = ".tmp-"


def new_token() -> str:
    """A name that no other writer has. Tokens sort by time."""
    return f"{time.time_ns() // 1000:014x}-{secrets.token_hex(6)}"


def token_time(token: str) -> float:
    """When a token was made, in seconds since 1970."""
    return int(token[:14], 16) / 1e6


class Folder(Protocol):
    """Paths are relative, with `/`. A write is durable when it returns. Failures raise `StoreError`."""

    def url(self, path: str = "") -> str: ...

    def read(self, path: str) -> bytes:
        """Raises `FileNotFoundError` if there is no such file."""

    def names(self, path: str) -> list[str]:
        """What is directly below a path, sorted, without temporary files."""

    def walk(self, path: str) -> Iterator[tuple[str, int]]:
        """Every file below a path, with the bytes that deleting it would free."""

    def put(self, files: Iterable[tuple[str, Sequence[Any] | str]]) -> None:
        """Write files that no one reads yet, each from buffers or as a copy of a path."""

    def create(self, path: str, content: bytes) -> bool:
        """Make a whole file appear, unless one is there. Returns whether the file there has this content."""

    def replace(self, path: str, content: bytes) -> None:
        """Readers see the old content or the new."""

    def delete(self, path: str) -> None:
        """A file, or all that is below a path."""
