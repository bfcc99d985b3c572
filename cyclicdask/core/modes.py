"""Reading one mode of a cohort's spectra."""

import numpy as np

from cyclicdask.core.stack import Stack
from cyclicdask.errors import JobError, UsageError


def check_mode(mode: int, modes: int | None) -> None:
    if modes and mode >= modes:
        raise JobError("mode", f"is {mode}, but the spectrum has modes 0 to {modes - 1}. Lower it, or raise `modes`.")


def read_mode(spectra: Stack, mode: int) -> tuple[np.ndarray, np.ndarray]:
    """Each row's vector for `mode`, and its ratio."""
    check_mode(mode, len(spectra.axes.labels("mode")))
    vectors, ratios, done = np.empty((len(spectra), len(spectra.channels)), complex), np.empty(len(spectra)), 0
    for block in spectra.blocks():
        rows = slice(done, done := done + len(block))
        every_mode, ratios[rows] = block.read("vector", "ratio")
        vectors[rows] = every_mode[:, mode]
    if np.isnan(vectors).all():
        raise UsageError(f"no scan has a mode {mode}: their lead matrices are of lower rank. Check the recordings.")
    return vectors, ratios
