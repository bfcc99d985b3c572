"""The spikes of a faulty sensor, beside the muscle's own activity."""

import numpy as np

NORMAL_MEDIAN = 0.6745
"""The median absolute value of a standard normal variable."""


def _medians(x: np.ndarray) -> np.ndarray:
    """Along the last axis, which is reordered. One partition is several times faster than `np.median`'s three."""
    half = x.shape[-1] // 2
    x.partition(half)
    return (x[..., half] + x[..., : x.shape[-1] - half].max(axis=-1)) / 2


def spike_sizes(x: np.ndarray, block: int) -> np.ndarray:
    """How far each row reaches in both directions, in standard deviations of its most active `block` of samples."""
    x = np.array(x, float, order="C")
    x -= _medians(x.copy())[:, None]
    reach, blocks = np.minimum(x.max(axis=1), -x.min(axis=1)), max(1, x.shape[1] // block)
    length, longer = divmod(x.shape[1], blocks)
    parts = zip(np.split(x, [longer * (length + 1)], axis=1), (length + 1, length), strict=True)
    medians = np.hstack([_medians(np.abs(part).reshape(len(x), part.shape[1] // own, own)) for part, own in parts])
    level = medians.max(axis=1) / NORMAL_MEDIAN
    level[level == 0] = x[level == 0].std(axis=1)
    return reach / np.where(level > 0, level, np.inf)
