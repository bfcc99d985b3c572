import numpy as np
import pytest
from scipy import signal

from cyclicdask.numerics.filter_design import band_sections, notch_section
from cyclicdask.numerics.filtering import filter_both_ways, resample

BANDS = [(0.008, 0.08, 1 / 0.72), (0.008, 0.2, 0.5), (None, 100, 1000), (20, None, 2000), (0.5, 100, 5000)]


@pytest.mark.parametrize("family", ["bessel", "bessel_phase", "butterworth"])
@pytest.mark.parametrize("order", [1, 2, 4, 5, 9, 12])
@pytest.mark.parametrize(("low", "high", "rate"), BANDS)
def test_filtering_equals_scipy(family, order, low, high, rate, rng):
    edges, kind = ([low, high], "bandpass") if low and high else (low or high, "highpass" if low else "lowpass")
    if family == "butterworth":
        sections = signal.butter(order, edges, kind, fs=rate, output="sos")
    else:
        sections = signal.bessel(
            order, edges, kind, norm="mag" if family == "bessel" else "phase", fs=rate, output="sos"
        )
    x = rng.normal(size=(300, 11)) + 3
    expected = signal.sosfiltfilt(sections, x, axis=0)
    filter_both_ways(band_sections(family, order, low, high, rate), x)
    np.testing.assert_allclose(x, expected, atol=1e-7)


def test_each_pass_is_3_db_down_at_the_edges():
    _, gain = signal.sosfreqz(band_sections("bessel", 4, 0.008, 0.08, 0.5), [0.008, 0.08], fs=0.5)
    np.testing.assert_allclose(np.abs(gain), 0.5**0.5)


@pytest.mark.parametrize("channels", [1, 128, 300])
def test_a_notch_on_any_number_of_channels_equals_scipy(channels, rng):
    x = rng.normal(size=(200, channels)) + 3
    expected = signal.filtfilt(*signal.iirnotch(60, 30, 1000), x, axis=0)
    filter_both_ways(notch_section(60, 1000), x)
    np.testing.assert_allclose(x, expected, atol=1e-10)


@pytest.mark.parametrize("ratio", [0.36, 0.75, 0.1, 2.5])
def test_resampling_keeps_a_slow_wave_and_its_timing(ratio):
    def wave(t):
        return np.sin(0.03 * t + 1)[:, None]

    kept = np.ones(1000, bool)
    kept[500:530] = False
    x, new_kept = resample(wave(np.arange(1000)), kept, ratio)
    times = np.arange(len(x)) / ratio
    np.testing.assert_allclose(x, wave(times), atol=5e-3)
    assert (new_kept == ~((times > 499 + 1e-9) & (times < 530 - 1e-9))).all()
