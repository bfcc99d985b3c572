"""What per-scan steps are expected to take: time, memory and disk."""

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from cyclicdask.engine.plan import Plan
from cyclicdask.jobs.graph import Node
from cyclicdask.model.output import CHANNEL_DIMS, Output
from cyclicdask.model.step import ScanStep, SegmentStep, Step
from cyclicdask.numerics.blocks import VALUES_AT_ONCE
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
"""A stored result is held as itself, as chunks, and on the common axes on which it is published.

A long series is written and read in blocks, and so is held only once.
"""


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
    is_float32: bool = False


def stored_size(scan: StoredScan) -> Size:
    block, pack, channels = scan.blocks[0]
    return Size(block.rows, len(channels), block.rate, is_float32=pack.dtype == "float32")


def size_after(plan: Plan, node: Node | None, stored: Size) -> Size:
    """Estimate the size of a per-scan node's results for a stored scan."""
    if node is None:
        return stored
    samples, channels, rate, segments, _ = size_after(plan, node.inputs[0].node, stored)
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


def is_long_series(output: Output, values: int) -> bool:
    """Tell whether a variable with so many `values` in one result is published a block of time at a time."""
    return output.dims[:1] == ("time",) and values > VALUES_AT_ONCE


def may_overwrite(steps: Sequence[Step], readers: Sequence[Step], stored: Size) -> bool:
    """Tell whether a long scan is handed over to the one step that reads its series, to be overwritten.

    `readers` are those of the `steps` that read that series. A step that is not built in may read it from the scan.
    """
    if stored.samples * stored.channels <= VALUES_AT_ONCE or len(readers) != 1:
        return False
    is_seen = any(getattr(step, "reads_scan", False) and not step.is_built_in() for step in steps)
    return getattr(readers[0], "overwrites", False) and not is_seen


def _long_series_bytes(outputs: Mapping[str, Output], size: Size) -> int:
    piece = size._replace(segments=1)
    long = {name: own for name, own in outputs.items() if is_long_series(own, output_bytes({name: own}, piece) // 8)}
    return output_bytes(long, size)


def _overwriting_node(plan: Plan, nodes: Sequence[Node], stored: Size) -> Node | None:
    """Find the node whose series takes the place of the stored one. It must need no more rows or channels than that."""
    readers = [node for node in nodes if node.inputs[0].node is None]
    if not may_overwrite([node.step for node in nodes], [node.step for node in readers], stored):
        return None
    [node] = readers
    fits = size_after(plan, node, stored).samples <= stored.samples
    chosen = getattr(node.step, "channels", None) or ()
    return node if fits and len(chosen) <= stored.channels else None


def scan_cost(plan: Plan, nodes: Sequence[Node], stored: Size) -> ScanCost:
    """Estimate what it takes to run these nodes on a scan, and to store their results."""
    seconds = divisible = 0.0
    working = disk = long_disk = 0
    values = stored.samples * stored.channels
    overwriting = _overwriting_node(plan, nodes, stored)
    waiting: dict[Node | None, int] = {}  # the bytes of the long series that are held until they are stored
    for node in nodes:
        assert isinstance(node.step, ScanStep)
        source = node.inputs[0].node
        read = size_after(plan, source, stored)
        made = size_after(plan, node, stored)
        own = SECONDS_AROUND_A_STEP + node.step.seconds(read.samples, read.channels)
        seconds += read.segments * own
        if node.step.splits and own > HEAVY_SECONDS:
            divisible += read.segments * own
        disk += output_bytes(node.outputs, made)
        long_disk += _long_series_bytes(node.outputs, made)

        needed = node.step.memory(read.samples, read.channels) + sum(waiting.values())
        if read.segments > 1:  # All of a scan's segments go through one step before any goes through the next.
            needed += output_bytes(node.step.declared(), made)
        elif source and source is not overwriting and not waiting.get(source):
            needed += _long_series_bytes(source.step.declared(), read)
        if node is overwriting:
            needed -= 8 * values
        else:
            waiting[node] = _long_series_bytes(node.outputs, made)
            needed += 8 * max(made.samples - read.samples, 0) * made.channels
        if read.is_float32 and node is not overwriting:  # It is held both as it is stored and as float64.
            needed += 4 * values
        working = max(working, needed)
    storing = sum(waiting.values()) + COPIES_OF_RESULTS * (disk - long_disk)
    return ScanCost(seconds, divisible, 8 * values + max(working, storing), disk)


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
