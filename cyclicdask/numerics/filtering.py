"""Zero-phase filtering and resampling of (time, channel) arrays."""

from fractions import Fraction

import numpy as np

from cyclicdask.errors import ScanError
from cyclicdask.numerics.jit import exact_kernel, inlined
from cyclicdask.numerics.lanes import WIDTH, Lanes, aligned_rows, load, splat, store

AT_ONCE = 4
"""Sections in one sweep: their states fill the registers, and their recurrences hide each other's latency."""


@inlined
def _settled(sections: np.ndarray, s: int, level: Lanes) -> tuple[tuple[Lanes, ...], Lanes, Lanes, Lanes]:
    """A section's coefficients, and its two states and its output after an endless input at `level`.

    Its first coefficient is divided out, which saves a product. Past the last section it is one that changes nothing.
    """
    b1, b2, a1, a2 = 0.0, 0.0, 0.0, 0.0
    if s < len(sections):
        b1, b2 = sections[s, 1] / sections[s, 0], sections[s, 2] / sections[s, 0]
        a1, a2 = sections[s, 4], sections[s, 5]
    gain = (1 + b1 + b2) / (1 + a1 + a2)
    terms = splat(b1), splat(b2), splat(a1), splat(a2)
    return terms, splat(gain - 1) * level, splat(b2 - a2 * gain) * level, splat(gain) * level


@inlined
def _step(terms: tuple[Lanes, ...], near: Lanes, far: Lanes, value: Lanes) -> tuple[Lanes, Lanes, Lanes]:
    b1, b2, a1, a2 = terms
    out = value + near
    return (b1 * value + far) - a1 * out, b2 * value - a2 * out, out


@inlined
def _extended(x: np.ndarray, t: int, c: int) -> Lanes:
    """Row t of the channels from c on. Beyond each end the series goes on as its reflection."""
    (rows, channels), edge = x.shape, min(max(t, 0), len(x) - 1)
    value = load(x, edge * channels + c, channels - c)
    return value if 0 <= t < rows else value + value - load(x, (2 * edge - t) * channels + c, channels - c)


@exact_kernel
def _forward_backward(sections: np.ndarray, x: np.ndarray, pad: int) -> None:
    """A strip of channels at a time, one in each lane. The first sweep reads `x`, and the last writes it."""
    (rows, channels), gain = x.shape, 1.0
    strip = aligned_rows(rows + 2 * pad, WIDTH, 0.0)
    for s in range(len(sections)):
        gain *= sections[s, 0] ** 2
    for c in range(0, channels, WIDTH):
        for first, stop, step in ((-pad, rows + pad, 1), (rows + pad - 1, -1, -1)):
            level = _extended(x, first, c) if step > 0 else load(strip, (first + pad) * WIDTH, WIDTH)
            for s in range(0, len(sections), AT_ONCE):
                reads, writes = step > 0 and s == 0, step < 0 and s + AT_ONCE >= len(sections)
                p, p1, p2, level = _settled(sections, s, level)
                q, q1, q2, level = _settled(sections, s + 1, level)
                r, r1, r2, level = _settled(sections, s + 2, level)
                u, u1, u2, level = _settled(sections, s + 3, level)
                for t in range(first, stop, step):
                    value = _extended(x, t, c) if reads else load(strip, (t + pad) * WIDTH, WIDTH)
                    p1, p2, value = _step(p, p1, p2, value)
                    q1, q2, value = _step(q, q1, q2, value)
                    r1, r2, value = _step(r, r1, r2, value)
                    u1, u2, value = _step(u, u1, u2, value)
                    if writes and t < rows:
                        store(x, t * channels + c, channels - c, splat(gain) * value)
                    else:
                        store(strip, (t + pad) * WIDTH, WIDTH, value)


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
