"""A store on S3. Each process takes its credentials from its own environment, so none is ever sent or stored."""

import contextlib
import functools
import itertools
import os
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from datetime import timedelta
from typing import Any

from obstore import exceptions
from obstore.store import S3Store

from cyclicdask.errors import StoreError
from cyclicdask.store.folder import File

AT_ONCE = 8
CREATE_ATTEMPTS = 20
UNANSWERED_ATTEMPTS = 3  # obstore does not repeat a conditional PUT that timed out
_SECRETS = ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN")


@functools.lru_cache(maxsize=8)
def _client(url: str, environment: tuple[tuple[str, str], ...]) -> Any:
    plain = any("ENDPOINT" in name and value.startswith("http://") for name, value in environment)
    backoff = {"init_backoff": timedelta(seconds=0.02), "max_backoff": timedelta(seconds=2), "base": 2}
    retries: Any = {"max_retries": 60, "retry_timeout": timedelta(minutes=2), "backoff": backoff}
    return S3Store.from_url(url, client_options={"allow_http": plain}, retry_config=retries)


@dataclass(frozen=True, slots=True)
class Bucket:
    """A `Folder` at a URL such as `s3://bucket/prefix`."""

    root: str

    @contextlib.contextmanager
    def _reaching(self) -> Iterator[Any]:
        """Give the S3 client, and turn its errors into ours, without the credentials."""
        try:
            yield _client(self.root, tuple(item for item in os.environ.items() if item[0].startswith("AWS_")))
        except exceptions.NotFoundError as error:
            raise FileNotFoundError(self.root) from error
        except (exceptions.BaseError, PermissionError) as error:
            cause = str(error).partition("\n\nDebug source")[0]
            for secret in filter(None, map(os.environ.get, _SECRETS)):
                cause = cause.replace(secret, "…")
            raise StoreError(
                f"cannot use the store {self.root}: {' '.join(cause.split())[:400]}. Finished work is kept. Check that "
                "the bucket exists, and the AWS_* variables for the endpoint, region and credentials."
            ) from None

    def url(self, path: str = "") -> str:
        return f"{self.root}/{path}".rstrip("/")

    def read(self, path: str) -> bytes:
        with self._reaching() as client:
            return bytes(client.get(path).bytes())

    def names(self, path: str) -> list[str]:
        with self._reaching() as client:
            found = client.list_with_delimiter(path or None)
        return sorted(
            name.rpartition("/")[2]
            for name in [*found["common_prefixes"], *(item["path"] for item in found["objects"])]
        )

    def walk(self, path: str) -> Iterator[tuple[str, int]]:
        with self._reaching() as client:
            return iter([(item["path"], item["size"]) for item in client.list(path or None).collect()])

    def _put_one(self, file: File) -> None:
        path, content = file
        if isinstance(content, str):
            with self._reaching() as client:
                client.copy(content, path)
        else:
            self.replace(path, bytes(content))

    def put(self, files: Iterable[File]) -> None:
        remaining = iter(files)
        with ThreadPoolExecutor(AT_ONCE) as pool:
            while list(pool.map(self._put_one, itertools.islice(remaining, 2 * AT_ONCE))):
                pass

    def create(self, path: str, content: bytes) -> bool:
        """Make a conditional PUT. After a conflict or a timeout the winner is unknown, and may be this writer."""
        conflicts = (exceptions.AlreadyExistsError, exceptions.PreconditionError)
        for attempt in range(CREATE_ATTEMPTS):
            unanswered = (exceptions.GenericError,) if attempt < UNANSWERED_ATTEMPTS else ()
            with self._reaching() as client, contextlib.suppress(*conflicts, *unanswered):
                client.put(path, content, mode="create")
                return True
            with contextlib.suppress(FileNotFoundError):
                return self.read(path) == content
        raise StoreError(
            f"{self.url(path)} can be neither created nor read. Check that the server has conditional writes."
        )

    def replace(self, path: str, content: bytes) -> None:
        with self._reaching() as client:
            client.put(path, content, use_multipart=False)

    def delete(self, path: str) -> None:
        below = [name for name, _ in self.walk(path)]
        with contextlib.suppress(FileNotFoundError), self._reaching() as client:
            client.delete(below or path)
