"""What per-scan steps are expected to take: time, memory and disk."""

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from cyclicdask.jobs.graph import Node
from cyclicdask.model.output import CHANNEL_DIMS, Output
from cyclicdask.model.step import ScanStep, SegmentStep

HEAVY_SECONDS = 1.0
"""A step that can split its work on one scan does so from this many seconds on."""
LIBRARY_BYTES = 200_000_000
"""What a process needs for Python and its libraries."""
OTHER_DIMENSION = 4
"""The length that is assumed for a dimension, such as `mode`, that runs over neither time nor channels."""
COPIES_OF_RESULTS = 3
"""A stored result is held as itself, as chunks, and on the common axes on which it is published."""


class ScanCost(NamedTuple):
    """The work on one scan. `divisible` is the part of the `seconds` that its steps can spread over workers."""

    seconds: float
    divisible: float
    memory: int
    disk: int


def output_bytes(outputs: Mapping[str, Output], samples: int, channels: int) -> int:
    """Estimate the size of one result."""
    sizes = dict.fromkeys(CHANNEL_DIMS, channels) | {"time": samples}
    return sum(
        {"complex": 16, "bool": 1}.get(output.kind, 8)
        * math.prod(sizes.get(dim, OTHER_DIMENSION) for dim in output.dims)
        for output in outputs.values()
    )


def pieces_of(node: Node, samples: int, rate: float | None) -> tuple[int, int]:
    """Estimate how many segments a node has for each scan, and their length. A whole scan is one."""
    cutter = node.cut_by and node.cut_by.step
    return cutter.pieces(samples, rate) if isinstance(cutter, SegmentStep) else (1, samples)


def scan_cost(nodes: Sequence[Node], samples: int, channels: int, rate: float | None) -> ScanCost:
    """Estimate what it takes to run these nodes on a scan, and to store their results."""
    seconds = divisible = 0.0
    working = disk = 0
    for node in nodes:
        assert isinstance(node.step, ScanStep)
        count, length = pieces_of(node, samples, rate)
        own = node.step.seconds(length, channels)
        seconds += count * own
        if node.step.splits and own > HEAVY_SECONDS:
            divisible += count * own
        disk += count * output_bytes(node.outputs, length, channels)
        # All of a scan's segments go through one step before the next, but a cutter's are views of its input.
        passing = 0 if node.cut_by in (None, node) else count * output_bytes(node.step.declared(), length, channels)
        working = max(working, node.step.memory(length, channels) + passing)
    return ScanCost(seconds, divisible, 8 * samples * channels + max(working, COPIES_OF_RESULTS * disk), disk)


def too_large(cost: ScanCost, samples: int, channels: int, memory: int) -> str | None:
    """Say why a scan cannot run on a thread with so much `memory`, if it cannot."""
    reserved = min(LIBRARY_BYTES, memory // 2)
    if cost.memory <= memory - reserved:
        return None
    results = f", with {cost.disk / 1e9:.2g} GB of results," if cost.disk > 8 * samples * channels else ""
    return (
        f"its {samples:,} samples of {channels} channels{results} need about {cost.memory / 1e9:.2g} GB, and a worker "
        f"has {memory / 1e9:.2g} GB for each thread, of which libraries take {reserved / 1e9:.2g} GB. Use fewer, "
        "larger workers, or fewer threads."
    )
