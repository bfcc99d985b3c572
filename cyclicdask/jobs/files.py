"""Reading job files and presets."""

import contextlib
import os
import re
import tomllib
from collections.abc import Iterator, Mapping
from importlib import resources
from pathlib import Path
from typing import Any

from cyclicdask.errors import JobError, UsageError, suggestion
from cyclicdask.jobs.catalogue import Plugins, load_plugins
from cyclicdask.jobs.job import Job
from cyclicdask.jobs.settings import Overrides, configured
from cyclicdask.model.step import Step

JobLike = Job | Mapping[str, Any] | str | os.PathLike[str]
_TABLE_OR_KEY = re.compile(r"""\s*(?:\[+([^\]]+)\]|([\w\-."' ]+)=)""")


def presets() -> dict[str, str]:
    """Give each preset's TOML by name. Its first line is a comment that says what it does."""
    folder = resources.files("cyclicdask.jobs") / "presets"
    texts = {file.name.removesuffix(".toml"): file.read_text("utf-8") for file in folder.iterdir()}
    return dict(sorted(texts.items()))


def _place(file: str, text: str, keys: tuple[str, ...]) -> str:
    """Give `file:line` for the line of a job file that spells out the most of a path of keys."""
    table: list[str] = []
    matches = [(0, file)]
    for number, line in enumerate(text.splitlines(), 1):
        if found := _TABLE_OR_KEY.match(line):
            parts = [part.strip(" \"'") for part in (found[1] or found[2]).split(".")]
            path = parts if found[1] else table + parts
            if found[1]:
                table = parts
            if tuple(path) == keys[: len(path)]:
                matches.append((len(path), f"{file}:{number}"))
    return max(matches, key=lambda match: match[0])[1]


def _read(job: str | os.PathLike[str]) -> str:
    """Read a job file, or the preset of that name if there is no such file."""
    path = Path(job).expanduser()
    if not path.is_file() and str(job) in presets():
        return presets()[str(job)]
    try:
        return path.read_text("utf-8-sig")
    except (FileNotFoundError, IsADirectoryError):
        nearby = [*presets(), *map(str, path.parent.glob("*.toml"))]
        raise UsageError(f"there is no job file or preset {str(job)!r}. {suggestion(str(job), nearby)}") from None
    except (OSError, UnicodeDecodeError) as error:
        raise UsageError(f"{job} cannot be read: {error}. Save it as UTF-8 text that you may read.") from None


def _build(content: Mapping[str, Any], settings: Overrides, plugged: dict[str, type[Step]]) -> Job:
    return Job.with_plugins(configured(content, settings), plugged)


@contextlib.contextmanager
def loaded(job: JobLike, settings: Overrides = (), plugins: Plugins = ()) -> Iterator[Job]:
    """Load a job and apply `settings` to it.

    A `JobError` about a job file is given the file's name and line, also if the `with` block raises it at planning.
    """
    plugged = load_plugins(plugins)
    if isinstance(job, Job):
        yield _build(dict(job), settings, plugged) if settings else job
    elif isinstance(job, Mapping):
        yield _build(job, settings, plugged)
    else:
        text = _read(job)
        try:
            yield _build({"name": Path(job).stem} | tomllib.loads(text), settings, plugged)
        except tomllib.TOMLDecodeError as error:
            raise UsageError(f"{job} is not valid TOML: {error}.") from None
        except JobError as error:
            lines = [f"{_place(str(job), text, keys)}: {JobError(keys, problem)}" for keys, problem in error.problems]
            raise JobError.of([((), line) for line in lines]) from None
