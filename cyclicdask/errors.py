"""What can go wrong, by who has to act. Every message names the cause and the remedy."""

import difflib
from collections.abc import Iterable


class CyclicdaskError(Exception):
    """Something failed. The command line exits with `exit_status`."""

    exit_status = 1


class UsageError(CyclicdaskError, ValueError):
    """The command, the job or the arguments are wrong, and nothing was changed."""

    exit_status = 2


Problem = tuple[tuple[str, ...], str]
"""A path of keys into a job, and what is wrong there."""


class JobError(UsageError):
    """A job or a step is wrong, at a key or a path of keys."""

    def __init__(self, where: str | tuple[str, ...], text: str) -> None:
        super().__init__(where, text)
        self.problems: list[Problem] = [((where,) if isinstance(where, str) else where, text)]

    @classmethod
    def of(cls, problems: list[Problem]) -> "JobError":
        error = cls(*problems[0])
        error.problems = problems
        return error

    def __str__(self) -> str:
        return "\n".join(f"{'.'.join(keys)}: {text}" if keys else text for keys, text in self.problems)

    def under(self, *keys: str) -> "JobError":
        return JobError.of([((*keys, *inner), text) for inner, text in self.problems])


class ScanError(CyclicdaskError, ValueError):
    """A step cannot be computed on one scan. A job leaves that scan out and goes on."""


class StepError(CyclicdaskError):
    """A step that is not built in does not keep to what it declares. Its author has to mend it."""


class ReadError(CyclicdaskError, ValueError):
    """One file cannot be read. An ingest leaves that file out and goes on."""


class StoreError(CyclicdaskError):
    """The store cannot be reached, read or written. No scan is to blame, so the command stops."""


class ClusterLostError(CyclicdaskError):
    """The scheduler went away, and with it the tasks under way."""


class UnreachableError(UsageError):
    """There is no scheduler at the address, at least for now."""


class DamagedError(CyclicdaskError):
    """A file in the store is missing or fails its checksum."""

    def __init__(self, message: str, path: str) -> None:
        super().__init__(message, path)
        self.path = path

    def __str__(self) -> str:
        return str(self.args[0])


def listing(names: Iterable[object], limit: int = 8) -> str:
    """Join names for a message, and cut the list short when there are many."""
    texts = [str(name) for name in names]
    more = f" and {len(texts) - limit:,} more" if len(texts) > limit else ""
    return ", ".join(texts[:limit]) + more


def count(number: int, noun: str) -> str:
    """Write `1 scan` or `2 scans`."""
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def suggestion(given: str, known: Iterable[str]) -> str:
    """Suggest the known name that is nearest to an unknown one, or else list the choices."""
    folded = {name.casefold(): name for name in known}
    if near := difflib.get_close_matches(given.casefold(), folded, n=1):
        return f"Did you mean {folded[near[0]]!r}?"
    return f"Choose from: {listing(folded.values(), 20)}." if folded else "There are none to choose from."
