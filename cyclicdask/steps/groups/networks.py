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
    """Find the scalp region of each electrode of the 10-20 or 10-10 system.

    The result is empty unless most channels are such electrodes, in more than one region.
    """
    matches = {name: _ELECTRODE.fullmatch(name.upper()) for name in channels}
    regions: dict[str, Cell] = {name: _REGIONS[match[1]] for name, match in matches.items() if match}
    return regions if 2 * len(regions) > len(channels) and len(set(regions.values())) > 1 else {}


def membership(channels: Sequence[str], column: Mapping[str, Cell]) -> tuple[tuple[str, ...], np.ndarray]:
    """Return the networks in order of first appearance, and a (network, channel) mask of their members.

    A channel that is in several networks has their names joined by `+`.
    """
    cells = [column.get(name) for name in channels]
    own = [[] if cell is None else [part.strip() for part in str(cell).split("+")] for cell in cells]
    names = tuple(dict.fromkeys(name for networks in own for name in networks if name))
    mask = np.array([[name in networks for networks in own] for name in names], bool)
    return names, mask.reshape(len(names), len(channels))


def sums_by_network(
    cohort: Cohort, features: FeatureMap, size: np.ndarray, dims: tuple[str, ...]
) -> tuple[tuple[str, ...], np.ndarray]:
    """Sum the features' `size` between each two networks. Return the networks and the matrix of sums.

    A pair counts for every two networks that it joins. A feature of a single channel counts on the diagonal.
    """
    axes = [axis for axis, dim in enumerate(dims) if dim.startswith("channel")]
    channels = cohort.data.channels if axes else ("",)
    names, member = membership(channels, cohort.channel_columns.get("network") or scalp_regions(channels))
    if not names:
        names = ("all",)
        member = np.ones((1, len(channels)), bool)
    first = last = np.zeros(len(size), int)
    if axes:
        places = np.unravel_index(features.entries, features.shape)
        first = places[axes[0]]
        last = places[axes[-1]]
    total = (member[:, first] * size) @ member[:, last].T
    return names, total + total.T - np.diag(np.diag(total)) if features.mirror else total
