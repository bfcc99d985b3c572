"""Zero-phase filtering and resampling of (time, channel) arrays."""

from fractions import Fraction

import numpy as np

from cyclicdask.errors import ScanError
from cyclicdask.kernels.jit import kernel, variable


@kernel
def _settle(sections: np.ndarray, row: np.ndarray) -> np.ndarray:
    """The filter's state after an endless input equal to `row`."""
    state = np.empty((len(sections), 2, len(row)))
    level = 1.0
    for s in range(len(sections)):
        b0, b1, b2, _, a1, a2 = sections[s]
        gain = (b0 + b1 + b2) / (1 + a1 + a2)
        for c in range(len(row)):
            state[s, 0, c] = level * (gain - b0) * row[c]
            state[s, 1, c] = level * (b2 - a2 * gain) * row[c]
        level *= gain
    return state


@kernel
def _advance(sections: np.ndarray, state: np.ndarray, x: np.ndarray, start: int, stop: int, step: int) -> None:
    """Filter rows in place. The recursion runs along time, so the channels are what vectorises."""
    for t in range(start, stop, step):
        for s in range(len(sections)):
            b0, b1, b2 = sections[s, 0], sections[s, 1], sections[s, 2]
            a1, a2 = sections[s, 4], sections[s, 5]
            for c in range(x.shape[1]):
                value = x[t, c]
                out = b0 * value + state[s, 0, c]
                state[s, 0, c] = b1 * value - a1 * out + state[s, 1, c]
                state[s, 1, c] = b2 * value - a2 * out
                x[t, c] = out


@kernel
def _forward_backward(sections: np.ndarray, x: np.ndarray, pad: int) -> None:
    rows, channels = x.shape
    head, tail = np.empty((pad, channels)), np.empty((pad, channels))
    for t in range(pad):
        for c in range(channels):
            head[t, c] = 2 * x[0, c] - x[pad - t, c]
            tail[t, c] = 2 * x[rows - 1, c] - x[rows - 2 - t, c]
    zero, one = variable(0), variable(1)
    state = _settle(sections, head[0])
    _advance(sections, state, head, zero, pad, one)
    _advance(sections, state, x, zero, rows, one)
    _advance(sections, state, tail, zero, pad, one)
    state = _settle(sections, tail[pad - 1])
    _advance(sections, state, tail, pad - 1, -one, -one)
    _advance(sections, state, x, rows - 1, -one, -one)


def filter_both_ways(sections: np.ndarray, x: np.ndarray) -> None:
    """`scipy.signal.sosfiltfilt` along time with its default padding, in place."""
    pad = 3 * (len(sections) + np.count_nonzero(sections[:, 5]) + 1)
    if len(x) <= pad:
        raise ScanError(
            f"{len(x)} samples are too short for this filter, which needs more than {pad}. "
            "Lower its order, or leave the scan out."
        )
    _forward_backward(sections, x, int(pad))


def resample(x: np.ndarray, kept: np.ndarray, ratio: float) -> tuple[np.ndarray, np.ndarray]:
    """Polyphase resampling to `ratio` times the rate. A new sample beside a censored one is censored."""
    from scipy.signal import resample_poly

    step = Fraction(ratio).limit_denominator(max(1000, round(100 / ratio)))
    up, down = step.numerator, step.denominator
    at = np.arange((len(x) - 1) * up // down + 1) * down
    resampled = resample_poly(x, up, down, axis=0, padtype="antireflect")[: len(at)]
    return np.ascontiguousarray(resampled), kept[at // up] & kept[-(-at // up)]
