"""SciPy's filter designs, as second-order sections. `scipy.signal` is slow to import, so it is loaded on first use."""

import functools
from typing import Any, Literal

import numpy as np

Family = Literal["bessel", "butterworth", "bessel_phase"]
NOTCH_QUALITY = 30


@functools.lru_cache(maxsize=256)
def band_sections(family: Family, order: int, low: float | None, high: float | None, rate: float) -> np.ndarray:
    """Design a band-pass filter, or a high-pass or low-pass filter if one edge is None.

    `bessel` and `butterworth` are 3 dB down at the edges. `bessel_phase` has SciPy's default normalisation.
    """
    from scipy import signal

    band: dict[str, Any]
    if low and high:
        band = {"Wn": (low, high), "btype": "bandpass"}
    else:
        band = {"Wn": low or high, "btype": "highpass" if low else "lowpass"}
    if family == "butterworth":
        return signal.butter(order, **band, fs=rate, output="sos")
    return signal.bessel(order, **band, norm="mag" if family == "bessel" else "phase", fs=rate, output="sos")


def notch_section(frequency: float, rate: float) -> np.ndarray:
    """Design a second-order notch whose width at 3 dB is the frequency divided by `NOTCH_QUALITY`."""
    from scipy import signal

    return np.concatenate(signal.iirnotch(frequency, NOTCH_QUALITY, rate))[None]
