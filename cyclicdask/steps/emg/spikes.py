"""Measure the spikes of a faulty sensor against the muscle's own activity."""

import numpy as np

NORMAL_MEDIAN = 0.6745
"""The median absolute value of a standard normal variable."""


def spike_size(samples: np.ndarray, block: int) -> float:
    """Return how far a channel reaches in both directions, in standard deviations of its most active block.

    Blocks have at least `block` samples. Their standard deviations come from medians, which a spike cannot inflate.
    """
    x = samples - np.median(samples)
    blocks = max(1, len(x) // block)
    length, longer_blocks = divmod(len(x), blocks)
    longer, shorter = np.split(np.abs(x), [longer_blocks * (length + 1)])
    medians = np.append(
        np.median(longer.reshape(-1, length + 1), axis=1), np.median(shorter.reshape(-1, length), axis=1)
    )
    deviation = medians.max() / NORMAL_MEDIAN or x.std()
    return float(min(x.max(), -x.min()) / deviation) if deviation else 0.0
