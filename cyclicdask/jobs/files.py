"""Job files and presets."""

import contextlib
import os
import re
import tomllib
from collections.abc import Iterator, Mapping
from importlib import resources
from pathlib import Path
from typing import Any

from cyclicdask.errors import JobError, UsageError, suggestion
from cyclicdask.jobs.job import Job
from cyclicdask.jobs.settings import Overrides, configured

JobLike = Job | Mapping[str, Any] | str | os.PathLike[str]


def presets() -> dict[str, str]:
    """Each preset's TOML, by name. Its first line is a comment that says what it is."""
    folder = resources.files("cyclicdask.jobs") / "presets"
    texts = {file.name.removesuffix(".toml"): file.read_text("utf-8") for file in folder.iterdir()}
    return dict(sorted(texts.items()))


def _line_of(keys: tuple[str, ...], text: str) -> int | None:
    """The line that spells out the most of `keys`."""
    table: list[str] = []
    best, depth = None, 0
    for number, line in enumerate(text.splitlines(), 1):
        if found := re.match(r"""\s*(?:\[+([^\]]+)\]|([\w\-."' ]+)=)""", line):
            parts = [part.strip(" \"'") for part in (found[1] or found[2]).split(".")]
            table, path = (parts, parts) if found[1] else (table, table + parts)
            if len(path) > depth and tuple(path) == keys[: len(path)]:
                best, depth = number, len(path)
    return best


def _read(job: str | os.PathLike[str]) -> tuple[str, str]:
    """The name to show, and the text."""
    path, shipped = Path(job).expanduser(), presets()
    if not path.is_file() and str(job) in shipped:
        return str(job), shipped[str(job)]
    try:
        return str(job), path.read_text("utf-8-sig")
    except (FileNotFoundError, IsADirectoryError):
        nearby = [*shipped, *map(str, path.parent.glob("*.toml"))]
        raise UsageError(f"there is no job file or preset {str(job)!r}. {suggestion(str(job), nearby)}") from None
    except (OSError, UnicodeDecodeError) as error:
        raise UsageError(f"{job} cannot be read: {error}. Save it as UTF-8 text that you may read.") from None


@contextlib.contextmanager
def loaded(job: JobLike, settings: Overrides = ()) -> Iterator[Job]:
    """The job. Problems with it, also those found later at planning, get their file and line."""
    if isinstance(job, Job | Mapping):
        yield (
            job
            if isinstance(job, Job) and not settings
            else Job(**configured(job.model_dump() if isinstance(job, Job) else job, settings))
        )
        return
    shown, text = _read(job)
    try:
        yield Job(**configured({"name": Path(shown).stem} | tomllib.loads(text), settings))
    except tomllib.TOMLDecodeError as error:
        raise UsageError(f"{shown} is not valid TOML: {error}.") from None
    except JobError as error:
        lines = [_line_of(keys, text) for keys, _ in error.problems]
        places = [f"{shown}:{line}" if line else shown for line in lines]
        problems = zip(places, error.problems, strict=True)
        raise JobError.of([((), f"{place}: {JobError(*problem)}") for place, problem in problems]) from None
