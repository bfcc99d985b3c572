"""Which channels belong to which network."""

import re
from collections.abc import Mapping, Sequence

import numpy as np

from cyclicdask.model.stack import Cohort
from cyclicdask.model.table import Cell
from cyclicdask.steps.cleaning.features import FeatureMap

_ELECTRODE = re.compile(
    r"(?:EEG[ _-]?)?(FP|AF|FC|FT|CP|TP|PO|[FCTPOI])(?:Z|\d{1,2})\.*(?:[ _-](?:REF|LE|AVG?|[AM][12]))?"
)
_REGIONS = {
    "FP": "frontal", "AF": "frontal", "F": "frontal", "FC": "central", "C": "central", "CP": "parietal",
    "P": "parietal", "FT": "temporal", "T": "temporal", "TP": "temporal", "PO": "occipital", "O": "occipital",
    "I": "occipital",
}  # fmt: skip


def scalp_regions(channels: Sequence[str]) -> dict[str, Cell]:
    """The region of each electrode of the 10-20 or 10-10 system. Empty unless most channels are such electrodes."""
    matches = {name: _ELECTRODE.fullmatch(name.upper()) for name in channels}
    regions: dict[str, Cell] = {name: _REGIONS[match[1]] for name, match in matches.items() if match}
    return regions if 2 * len(regions) > len(channels) and len(set(regions.values())) > 1 else {}


def membership(channels: Sequence[str], column: Mapping[str, Cell]) -> tuple[tuple[str, ...], np.ndarray]:
    """The networks in order of first appearance, and a (network, channel) mask. `+` joins overlapping networks."""
    cells = [column.get(name) for name in channels]
    own = [[] if cell is None else [part.strip() for part in str(cell).split("+")] for cell in cells]
    names = tuple(dict.fromkeys(name for networks in own for name in networks if name))
    mask = np.array([[name in networks for networks in own] for name in names], bool)
    return names, mask.reshape(len(names), len(channels))


def sums_by_network(
    cohort: Cohort, features: FeatureMap, size: np.ndarray, dims: tuple[str, ...]
) -> tuple[tuple[str, ...], np.ndarray]:
    """A pair counts for each two networks that it joins; what belongs to one channel counts on the diagonal."""
    axes = [axis for axis, dim in enumerate(dims) if dim.startswith("channel")]
    channels = cohort.data.channels if axes else ("",)
    names, member = membership(channels, cohort.channel_columns.get("network") or scalp_regions(channels))
    if not names:
        names, member = ("all",), np.ones((1, len(channels)), bool)
    places = np.unravel_index(features.entries, features.shape) if axes else [np.zeros(len(size), int)]
    a, b = (member.T[places[axes[end] if axes else 0]] for end in (0, -1))
    total = (a * size[:, None]).T @ b
    return names, total + total.T - np.diag(np.diag(total)) if features.mirror else total
