"""A scan's confounds, chosen by name and sampled at the times of a series."""

import fnmatch
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from cyclicdask.errors import JobError, ScanError, suggestion
from cyclicdask.model.outline import Outline
from cyclicdask.model.scan import Scan

DISPLACEMENT = "framewise_displacement"


def matching(names: Iterable[str], pattern: str) -> list[str]:
    return [name for name in names if name == pattern or fnmatch.fnmatchcase(name, pattern)]


def require_confounds(outline: Outline, patterns: Iterable[str], parameter: str) -> None:
    names = outline.auxiliary.get("confound", ())
    for pattern in patterns:
        if not matching(names, pattern):
            hint = suggestion(pattern, names) if names else "The scans have none; ingest them with their confounds."
            raise JobError(parameter, f"no confound matches {pattern!r}. {hint}")


@dataclass(frozen=True, slots=True)
class Confounds:
    scan: Scan
    samples: int
    rate: float | None
    start: float

    def raw(self, patterns: Sequence[str], *, required: bool = True) -> list[np.ndarray]:
        """Unless `required`, a pattern may match nothing, as flags do in a scan without outliers."""
        available, columns = self.scan.names("confound"), []
        for pattern in patterns:
            found = matching(available, pattern)
            if not found and (required or not available):
                raise ScanError(f"it has no confound that matches {pattern!r}. Ingest its confounds, or leave it out.")
            columns += [self.scan.sampled(name, self.samples, self.rate, self.start) for name in found]
        return columns

    def filled(self, patterns: Sequence[str]) -> list[np.ndarray]:
        """With missing cells, such as a derivative's first, filled from their neighbours."""
        columns = []
        for values in self.raw(patterns):
            known = np.flatnonzero(np.isfinite(values))
            columns.append(
                np.interp(np.arange(self.samples), known, values[known]) if len(known) else np.zeros(self.samples)
            )
        return columns
