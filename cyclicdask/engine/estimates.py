"""What per-scan steps are expected to take: time, memory and disk."""

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from cyclicdask.engine.plan import Plan
from cyclicdask.jobs.graph import Node
from cyclicdask.model.output import CHANNEL_DIMS, Output
from cyclicdask.model.step import ScanStep, SegmentStep
from cyclicdask.store.series import StoredScan

HEAVY_SECONDS = 1.0
"""A step that can split its work on one scan does so from this many seconds on."""
SECONDS_AROUND_A_STEP = 3e-4
"""The time to check, store and publish one result, however small."""
LIBRARY_BYTES = 200_000_000
"""What a process needs for Python and its libraries."""
OTHER_DIMENSION = 4
"""The length that is assumed for a dimension, such as `mode`, that runs over neither time nor channels."""
CHOSEN_CHANNELS = 20
"""The number of channels that another step is assumed to choose."""
_BYTES = {"complex": 16, "bool": 1}
COPIES_OF_RESULTS = 3
"""A stored result is held as itself, as chunks, and on the common axes on which it is published."""


class ScanCost(NamedTuple):
    """The work on one scan. `divisible` is the part of the `seconds` that its steps can spread over workers."""

    seconds: float
    divisible: float
    memory: int
    disk: int


class Size(NamedTuple):
    """The size of a scan, or of a step's results for it: so many `segments` of so many `samples` each."""

    samples: int
    channels: int
    rate: float | None
    segments: int = 1


def stored_size(scan: StoredScan) -> Size:
    block, _, channels = scan.blocks[0]
    return Size(block.rows, len(channels), block.rate)


def size_after(plan: Plan, node: Node | None, stored: Size) -> Size:
    """Estimate the size of a per-scan node's results for a stored scan."""
    if node is None:
        return stored
    samples, channels, rate, segments = size_after(plan, node.inputs[0].node, stored)
    outline = plan.outlines[node]
    if isinstance(node.step, SegmentStep):
        segments, samples = node.step.pieces(samples, rate)
    if rate and len(outline.rates) == 1 and (new_rate := next(iter(outline.rates))):
        samples = math.ceil(samples * new_rate / rate)
        rate = new_rate
    if rate and isinstance(seconds := getattr(node.step, "duration", None), float):
        samples = min(samples, math.ceil(seconds * rate))
    channels = min(channels, CHOSEN_CHANNELS if "channels" in node.used else len(outline.channels))
    return Size(samples, channels, rate, segments)


def output_bytes(outputs: Mapping[str, Output], size: Size) -> int:
    """Estimate the bytes of one scan's results."""
    lengths = dict.fromkeys(CHANNEL_DIMS, size.channels) | {"time": size.samples}
    return size.segments * sum(
        _BYTES.get(output.kind, 8) * math.prod(lengths.get(dim, OTHER_DIMENSION) for dim in output.dims)
        for output in outputs.values()
    )


def scan_cost(plan: Plan, nodes: Sequence[Node], stored: Size) -> ScanCost:
    """Estimate what it takes to run these nodes on a scan, and to store their results."""
    seconds = divisible = 0.0
    working = disk = 0
    for node in nodes:
        assert isinstance(node.step, ScanStep)
        read = size_after(plan, node.inputs[0].node, stored)
        made = size_after(plan, node, stored)
        own = SECONDS_AROUND_A_STEP + node.step.seconds(read.samples, read.channels)
        seconds += read.segments * own
        if node.step.splits and own > HEAVY_SECONDS:
            divisible += read.segments * own
        disk += output_bytes(node.outputs, made)
        # All of a scan's segments go through one step before any goes through the next.
        passing = output_bytes(node.step.declared(), made) if read.segments > 1 else 0
        working = max(working, node.step.memory(read.samples, read.channels) + passing)
    memory = 8 * stored.samples * stored.channels + max(working, COPIES_OF_RESULTS * disk)
    return ScanCost(seconds, divisible, memory, disk)


def too_large(cost: ScanCost, scan: StoredScan, memory: int) -> str | None:
    """Say why a scan cannot run on a thread with so much `memory`, if it cannot."""
    reserved = min(LIBRARY_BYTES, memory // 2)
    if cost.memory <= memory - reserved:
        return None
    samples, channels, *_ = stored_size(scan)
    results = f", with {cost.disk / 1e9:.2g} GB of results," if cost.disk > 8 * samples * channels else ""
    return (
        f"its {samples:,} samples of {channels} channels{results} need about {cost.memory / 1e9:.2g} GB, and a worker "
        f"has {memory / 1e9:.2g} GB for each thread, of which libraries take {reserved / 1e9:.2g} GB. Use fewer, "
        "larger workers, or fewer threads."
    )
