"""Digital filters as second-order sections, in SciPy's layout and equal to its designs.

Importing `scipy.signal` takes longer than filtering a thousand scans, so the few designs in use are here.
"""

import functools
import math
from typing import Literal

import numpy as np

Family = Literal["bessel", "butterworth", "bessel_phase"]
NOTCH_QUALITY = 30


def _prototype(family: Family, order: int) -> np.ndarray:
    """Poles of the analogue low-pass with its edge at 1 rad/s."""
    if family == "butterworth":
        return -np.exp(1j * np.pi * np.arange(1 - order, order, 2) / (2 * order))
    reverse_bessel = [
        math.factorial(order + k) / (2**k * math.factorial(k) * math.factorial(order - k)) for k in range(order + 1)
    ]
    poles = np.roots(reverse_bessel).astype(complex) / reverse_bessel[-1] ** (1 / order)
    if family == "bessel_phase":
        return poles
    low, high = 0.0, 2.0
    for _ in range(60):  # bisect for the frequency that is 3 dB down
        middle = (low + high) / 2
        passes = np.prod(np.abs(poles / (1j * middle - poles))) > math.sqrt(0.5)
        low, high = (middle, high) if passes else (low, middle)
    return poles / low


def _section(poles: list[complex], zeros: list[float], unit_gain_at: complex) -> np.ndarray:
    """Map analogue poles by the bilinear transform, and scale to a gain of one at a point of the z plane."""
    a = np.poly([(1 + pole) / (1 - pole) for pole in poles]).real
    b = np.poly(zeros)
    b = b * abs(np.polyval(a, unit_gain_at) / np.polyval(b, unit_gain_at))
    return np.concatenate([np.pad(b, (0, 3 - len(b))), np.pad(a, (0, 3 - len(a)))])


@functools.lru_cache(maxsize=256)
def band_sections(family: Family, order: int, low: float | None, high: float | None, rate: float) -> np.ndarray:
    """A band-pass, or a high- or low-pass when one edge is None."""
    poles = _prototype(family, order)
    groups = [[p, p.conjugate()] for p in poles if p.imag > 1e-9] + [[p] for p in poles if abs(p.imag) <= 1e-9]
    lower, upper = (math.tan(math.pi * (edge or 0) / rate) for edge in (low, high))
    if not low:
        return np.array([_section([p * upper for p in group], [-1.0] * len(group), 1) for group in groups])
    if not high:
        return np.array([_section([lower / p for p in group], [1.0] * len(group), -1) for group in groups])
    centre = 1j * math.sqrt(lower * upper)
    sections = []
    for group in groups:
        half = group[0] * (upper - lower) / 2
        split = [half + sign * np.sqrt(half**2 - lower * upper) for sign in (1, -1)]
        for pair in [[p, p.conjugate()] for p in split] if len(group) == 2 else [split]:
            sections.append(_section(pair, [1.0, -1.0], (1 + centre) / (1 - centre)))
    return np.array(sections)


def notch_section(frequency: float, rate: float) -> np.ndarray:
    """A second-order notch whose 3 dB width is the frequency over `NOTCH_QUALITY`."""
    angle = 2 * math.pi * frequency / rate
    gain = 1 / (1 + math.tan(angle / NOTCH_QUALITY / 2))
    middle = -2 * gain * math.cos(angle)
    return np.array([[gain, middle, gain, 1, middle, 2 * gain - 1]])
