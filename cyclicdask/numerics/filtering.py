"""Zero-phase filtering and resampling of (time, channel) arrays.

The filter is `scipy.signal.sosfiltfilt`, with the channels as the inner loop, so that they are filtered side by side.
"""

from fractions import Fraction

import numpy as np

from cyclicdask.errors import ScanError
from cyclicdask.numerics.jit import inlined, kernel

SECTIONS_AT_ONCE = 4
CHANNELS_AT_ONCE = 128
"""The states of the sections lie this far apart in one array. A fixed distance lets the compiler vectorise."""
NO_FILTER = (1.0, 0.0, 0.0, 1.0, 0.0, 0.0)


@inlined
def _terms(section: np.ndarray) -> tuple[float, float, float, float]:
    """Return a section's b1, b2, a1 and a2, with b0 divided out to save a multiplication for each sample."""
    return section[1] / section[0], section[2] / section[0], section[4], section[5]


@inlined
def _advance(terms: tuple[float, float, float, float], state: np.ndarray, at: int, value: float) -> float:
    """Pass one sample through one section, in transposed direct form II."""
    b1, b2, a1, a2 = terms
    out = value + state[at]
    state[at] = (b1 * value + state[at + CHANNELS_AT_ONCE]) - a1 * out
    state[at + CHANNELS_AT_ONCE] = b2 * value - a2 * out
    return out


@inlined
def _settled_state(sections: np.ndarray, levels: np.ndarray) -> np.ndarray:
    """Return the state of the sections after each channel has stayed at its level for ever."""
    state = np.zeros(2 * len(sections) * CHANNELS_AT_ONCE)
    gain_so_far = 1.0
    for s in range(len(sections)):
        b1, b2, a1, a2 = _terms(sections[s])
        gain = (1 + b1 + b2) / (1 + a1 + a2)
        for c in range(len(levels)):
            state[2 * s * CHANNELS_AT_ONCE + c] = (gain - 1) * gain_so_far * levels[c]
            state[(2 * s + 1) * CHANNELS_AT_ONCE + c] = (b2 - a2 * gain) * gain_so_far * levels[c]
        gain_so_far *= gain
    return state


@kernel
def _sweep(sections: np.ndarray, state: np.ndarray, x: np.ndarray, first: int, backward: bool) -> None:
    """Run four sections along the channels from `first` on, in place."""
    one = _terms(sections[0])
    two = _terms(sections[1])
    three = _terms(sections[2])
    four = _terms(sections[3])
    gain = sections[0, 0] * sections[1, 0] * sections[2, 0] * sections[3, 0]
    for t in range(len(x)):
        row = x[len(x) - 1 - t if backward else t, first:]
        for c in range(min(len(row), CHANNELS_AT_ONCE)):
            value = _advance(one, state, c, row[c])
            value = _advance(two, state, c + 2 * CHANNELS_AT_ONCE, value)
            value = _advance(three, state, c + 4 * CHANNELS_AT_ONCE, value)
            row[c] = gain * _advance(four, state, c + 6 * CHANNELS_AT_ONCE, value)


@kernel
def _forward_backward(sections: np.ndarray, head: np.ndarray, x: np.ndarray, tail: np.ndarray) -> None:
    """Filter three consecutive pieces of a series forwards and then backwards, in place."""
    for first in range(0, x.shape[1], CHANNELS_AT_ONCE):
        for backward in (False, True):
            for s in range(0, len(sections), SECTIONS_AT_ONCE):
                group = sections[s : s + SECTIONS_AT_ONCE]
                start = tail[-1] if backward else head[0]
                state = _settled_state(group, start[first : first + CHANNELS_AT_ONCE])
                for piece in (tail, x, head) if backward else (head, x, tail):
                    _sweep(group, state, piece, first, backward)


def filter_both_ways(sections: np.ndarray, x: np.ndarray) -> None:
    """Filter along time in place, as `scipy.signal.sosfiltfilt` does with its default padding."""
    pad = 3 * (len(sections) + np.count_nonzero(sections[:, 5]) + 1)
    if len(x) <= pad:
        raise ScanError(
            f"{len(x)} samples are too short for this filter, which needs more than {pad}. "
            "Lower its order, or leave the scan out."
        )
    if spare := -len(sections) % SECTIONS_AT_ONCE:
        sections = np.concatenate([sections, [NO_FILTER] * spare])
    head = 2 * x[0] - x[pad:0:-1]
    tail = 2 * x[-1] - x[-2 : -pad - 2 : -1]
    _forward_backward(sections, head, x, tail)


def resample(x: np.ndarray, kept: np.ndarray, ratio: float) -> tuple[np.ndarray, np.ndarray]:
    """Resample to `ratio` times the rate, with a polyphase filter. Return the new series and its kept rows.

    A new sample that lies beside a censored one is censored too.
    """
    from scipy.signal import resample_poly

    up, down = Fraction(ratio).limit_denominator(max(1000, round(100 / ratio))).as_integer_ratio()
    at = np.arange((len(x) - 1) * up // down + 1) * down
    resampled = resample_poly(x, up, down, axis=0, padtype="antireflect")[: len(at)]
    return np.ascontiguousarray(resampled), kept[at // up] & kept[-(-at // up)]
