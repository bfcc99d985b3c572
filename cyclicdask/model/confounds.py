"""A scan's confounds, chosen by name and sampled at the times of a series."""

import fnmatch
import functools
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from cyclicdask.errors import JobError, ScanError, suggestion
from cyclicdask.model.outline import Outline
from cyclicdask.model.scan import Scan

DISPLACEMENT = "framewise_displacement"
NON_STEADY_STATE = "non_steady_state_outlier*"
MOTION = ("trans_x", "trans_y", "trans_z", "rot_x", "rot_y", "rot_z")
_OLD_MOTION = dict(zip(("X", "Y", "Z", "RotX", "RotY", "RotZ"), MOTION, strict=True))


@functools.lru_cache(maxsize=4096)
def modern_name(name: str) -> str:
    """Spell a column of fMRIPrep before version 1.2 as later versions do: `GlobalSignal` is `global_signal`."""
    return _OLD_MOTION.get(name) or re.sub(r"(?<=[a-z])(?=[A-Z])", "_", name).lower()


def named_like(names: Iterable[str], pattern: str) -> list[str]:
    """Give the names that match a pattern in which `*` is a wildcard."""
    return [name for name in names if name == pattern or fnmatch.fnmatchcase(name, pattern)]


def matching(names: Sequence[str], pattern: str) -> list[str]:
    """Give the confounds that match a pattern, as they are spelt or else by their modern names."""
    return named_like(names, pattern) or [name for name in names if fnmatch.fnmatchcase(modern_name(name), pattern)]


def require_confounds(outline: Outline, patterns: Iterable[str], parameter: str) -> None:
    """Refuse a job if one of the patterns matches no confound of any scan."""
    names = outline.auxiliary.get("confound", ())
    for pattern in patterns:
        if not matching(names, pattern):
            hint = suggestion(pattern, names) if names else "The scans have none; ingest them with their confounds."
            raise JobError(parameter, f"no confound matches {pattern!r}. {hint}")


@dataclass(frozen=True, slots=True)
class Confounds:
    """A scan's confounds at the times of a series, which has `samples` rows and begins `start` rows into the scan."""

    scan: Scan
    samples: int
    rate: float | None
    start: float

    def raw(self, patterns: Sequence[str], *, required: bool = True) -> list[np.ndarray]:
        """Give the matching columns. Unless `required`, a pattern may match none, as in a scan without outliers."""
        available = self.scan.names("confound")
        columns = []
        for pattern in patterns:
            found = matching(available, pattern)
            if not found and (required or not available):
                raise ScanError(f"it has no confound that matches {pattern!r}. Ingest its confounds, or leave it out.")
            columns += [self.scan.sampled(name, self.samples, self.rate, self.start) for name in found]
        return columns

    def filled(self, patterns: Sequence[str]) -> list[np.ndarray]:
        """Give the matching columns, and fill missing cells, such as a derivative's first, from their neighbours."""
        columns = []
        for values in self.raw(patterns):
            known = np.flatnonzero(np.isfinite(values))
            columns.append(
                np.interp(np.arange(self.samples), known, values[known]) if len(known) else np.zeros(self.samples)
            )
        return columns
