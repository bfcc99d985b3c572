"""A scan's force and moment channels, on one clock."""

import re
from collections.abc import Sequence

import numpy as np

from cyclicdask.model.scan import Block, Scan
from cyclicdask.numerics.missing import FEWEST_SAMPLES

_MOMENT = re.compile(r"moment|torque|(^|[^a-z])[mt]_?[xyz]([^a-z]|$)", re.IGNORECASE)


def without_moments(names: Sequence[str]) -> Sequence[str]:
    """Moments have other units, so they enter a magnitude only when there is nothing else."""
    return [name for name in names if not _MOMENT.search(name)] or names


def force_block(scan: Scan, names: Sequence[str]) -> tuple[Block, np.ndarray] | None:
    """Those of the channels that vary, at the highest of their rates with gaps bridged, and the rows recorded."""
    blocks = [block for block in scan.auxiliary if set(block.channels) & set(names)]
    rates = [block.rate or scan.signal.rate or 1.0 for block in blocks]
    if not blocks:
        return None
    rate = max(rates)
    samples = min(round(len(block.values) * rate / own) for block, own in zip(blocks, rates, strict=True))
    columns, recorded = {}, np.ones(samples, bool)
    for name in names:
        values = scan.sampled(name, samples, rate, 0)
        known = np.isfinite(values)
        if np.count_nonzero(known) >= FEWEST_SAMPLES and np.ptp(values[known]) > 0:
            columns[name] = np.interp(np.arange(samples), np.flatnonzero(known), values[known])
            recorded &= known
    return (Block(np.column_stack(list(columns.values())), tuple(columns), rate), recorded) if columns else None
