"""Writing a user's output files, and naming them."""

import contextlib
import re
import uuid
from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path

from cyclicdask.model.hashing import digest


@contextlib.contextmanager
def whole(path: Path) -> Iterator[Path]:
    """Give a temporary file to write, which replaces `path` only once it is whole."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{uuid.uuid4().hex}{path.suffix}")
    try:
        yield draft
        draft.replace(path)
    except BaseException:
        draft.unlink(missing_ok=True)
        raise


def written(path: Path, content: str | bytes) -> Path:
    """Write a file whole, and return its path."""
    with whole(path) as draft:
        draft.write_bytes(content.encode() if isinstance(content, str) else content)
    return path


def plain_names(names: Iterable[object], forbidden: str) -> dict[str, str]:
    """Drop what matches `forbidden` from each name. Names that would coincide, even in case alone, end in a hash."""
    stripped = {str(name): re.sub(forbidden, "", str(name))[:40] for name in names}
    uses = Counter(short.lower() for short in stripped.values())
    return {
        name: short if short and uses[short.lower()] == 1 else f"{short}x{digest(name)[:8]}"
        for name, short in stripped.items()
    }
