"""Gather a scan's force and moment channels at one sampling rate."""

import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from cyclicdask.model.scan import Scan
from cyclicdask.numerics.missing import FEWEST_SAMPLES

_MOMENT = re.compile(r"moment|torque|(^|[^a-z])[mt]_?[xyz]([^a-z]|$)", re.IGNORECASE)


class Force(NamedTuple):
    """Force channels as (time, channel), with their gaps interpolated. `recorded` marks the rows that had no gap."""

    values: np.ndarray
    rate: float
    recorded: np.ndarray


def without_moments(names: Sequence[str]) -> Sequence[str]:
    """Leave out the moments, whose units differ from a force's, unless there is nothing else."""
    return [name for name in names if not _MOMENT.search(name)] or names


def read_force(scan: Scan, names: Sequence[str]) -> Force | None:
    """Resample the named channels to the highest of their rates.

    Channels that are constant or nearly empty are left out. If none remains, the result is None.
    """
    blocks = [block for block in scan.auxiliary if set(block.channels) & set(names)]
    if not blocks:
        return None
    rates = [block.rate or scan.signal.rate or 1.0 for block in blocks]
    rate = max(rates)
    samples = min(round(len(block.values) * rate / own) for block, own in zip(blocks, rates, strict=True))
    columns = []
    recorded = np.ones(samples, bool)
    for name in dict.fromkeys(names):
        values = scan.sampled(name, samples, rate, 0)
        known = np.isfinite(values)
        if np.count_nonzero(known) >= FEWEST_SAMPLES and np.ptp(values[known]) > 0:
            columns.append(np.interp(np.arange(samples), np.flatnonzero(known), values[known]))
            recorded &= known
    return Force(np.column_stack(columns), rate, recorded) if columns else None
