"""A cohort's eigenvectors in shares, each of which is read where it is worked on."""

import math
from dataclasses import dataclass, replace

import numpy as np

from cyclicdask.model.stack import MOST_SHARES, Stack
from cyclicdask.steps.cleaning.choice import take_channels

ROWS_A_SHARE = 512
ONE_SHARE_UP_TO = 2048
"""So many scans are worked on in one piece, and their vectors are read only once."""
MOST_VALUES_HELD = 2**19
"""Shares that are this small together are read once, and not by each part that works on them."""


def cuts(families: np.ndarray, channels: int) -> list[np.ndarray]:
    """Divide the positions of some scans into shares. These follow the order of the families, and divide none."""
    if len(families) <= max(ONE_SHARE_UP_TO, channels):
        return [np.arange(len(families))]
    order = np.argsort(families)
    # A share's partial result may have a number for every two channels, so it takes at least as many scans.
    size = max(ROWS_A_SHARE, channels, math.ceil(len(order) / MOST_SHARES))
    ordered = families[order]
    firsts = np.unique(np.searchsorted(ordered, ordered[size::size]))
    return [np.sort(own) for own in np.split(order, firsts[firsts > 0])]


def has_order(vectors: np.ndarray) -> np.ndarray:
    """Mark the rows that have at least two channels."""
    return np.count_nonzero(~np.isnan(vectors), axis=1) >= 2


@dataclass(frozen=True, slots=True)
class Vectors:
    """One mode of some scans' spectra. `rows` are their positions in the cohort, and `held` is what was read before."""

    spectra: Stack
    mode: int
    rows: np.ndarray
    families: np.ndarray
    held: np.ndarray | None = None

    def read(self, channels: tuple[str, ...] | None = None) -> np.ndarray:
        """Return the (scan, channel) vectors, with NaN where they are missing. They must not be written to."""
        vectors = self.held
        if vectors is None:
            vectors = np.empty((len(self.rows), len(self.spectra.channels)), complex)
            done = 0
            for block in self.spectra.blocks():
                vectors[done : done + len(block)] = block.read("vector")[0][:, self.mode]
                done += len(block)
        if channels is None or channels == self.spectra.channels:
            return vectors
        return take_channels(vectors, self.spectra.channels, channels)


def shares_of(spectra: Stack, mode: int, families: np.ndarray, wanted: np.ndarray) -> list[Vectors]:
    """Divide the scans that `wanted` marks into shares, by the data alone."""
    rows = np.flatnonzero(wanted)
    pieces = [rows[own] for own in cuts(families[rows], len(spectra.channels))]
    shares = [Vectors(spectra.take(own.tolist()), mode, own, families[own]) for own in pieces]
    if len(shares) > 1 and len(rows) * len(spectra.channels) > MOST_VALUES_HELD:
        return shares
    return [replace(share, held=share.read()) for share in shares]
