import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import signal

import cyclicdask as cd
from cyclicdask.errors import JobError
from cyclicdask.steps.connectivity import lags as kernel
from tests.samples import walk


def delayed(rng, delays, samples=4000, smoothness=40):
    frequency = np.fft.rfftfreq(samples)[:, None]
    spectrum = np.fft.rfft(rng.normal(size=(samples, 1)), axis=0) * np.exp(-((smoothness * frequency) ** 2))
    return np.fft.irfft(spectrum * np.exp(-2j * np.pi * frequency * delays), axis=0)


@given(st.integers(0, 999), st.integers(1, 69), st.sampled_from([2**23, 300]))
def test_equals_scipy(seed, lags, tile):
    x = np.random.default_rng(seed).normal(size=(70, 5)) + 1e4
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(kernel, "TILE_VALUES", tile)
        result = cd.LaggedCorrelation(max_lag=lags / 2, interpolate=False)(x, rate=2)
    z = (x - x.mean(axis=0)) / x.std(axis=0)
    for a, b in np.ndindex(5, 5):
        curve = signal.correlate(z[:, b], z[:, a])[69 - lags : 70 + lags] / 70
        peak = np.abs(curve).argmax()
        found = [result[name].values[a, b] for name in ("matrix", "delay", "at_edge")]
        assert found == pytest.approx([curve[peak], (peak - lags) / 2, float(abs(peak - lags) == lags)])


@given(st.integers(0, 999), st.integers(1, 50), st.sampled_from([0.05, 0.5]))
def test_with_gaps_each_lag_is_scaled_up_for_the_energy_that_it_lost(seed, lags, share):
    rng = np.random.default_rng(seed)
    x = walk(rng, 70, 2)
    x[1:-1][rng.random(68) < share] = np.nan
    z = (x - np.nanmean(x, axis=0)) / np.sqrt(np.nansum((x - np.nanmean(x, axis=0)) ** 2, axis=0))

    def at(lag):
        a, b = z[max(-lag, 0) : 70 - max(lag, 0), 0], z[max(lag, 0) : 70 - max(-lag, 0), 1]
        both = np.isfinite(a * b)
        shares = [max(np.sum(own[both] ** 2) / np.nansum(own**2), 0.5) for own in (a, b)]
        return a[both] @ b[both] / np.sqrt(np.prod(shares))

    curve = np.array([at(lag) for lag in range(-lags, lags + 1)])
    result = cd.LaggedCorrelation(max_lag=lags, interpolate=False)(x, rate=1)
    assert result["delay"][0, 1] == np.abs(curve).argmax() - lags
    assert result["matrix"][0, 1].item() == pytest.approx(np.clip(curve[np.abs(curve).argmax()], -1, 1))


@pytest.mark.parametrize("max_lag", [16, 80])
def test_planted_delays_are_found_to_a_fraction_of_a_sample(max_lag, rng):
    delays = np.array([0, 0.3, -1.5, 4, 2.75])
    result = cd.LaggedCorrelation(max_lag=max_lag)(delayed(rng, delays, smoothness=8) * [1, 1, 1, -1, 1], rate=0.5)
    np.testing.assert_allclose(result["delay"], 2 * (delays - delays[:, None]), atol=0.06)
    np.testing.assert_allclose(result["matrix"][0], [1, 1, 1, -1, 1], atol=0.01)


def test_scattered_gaps_do_not_pull_delays_to_zero(rng):
    x = delayed(rng, np.array([0, 3]))
    x[rng.random(len(x)) < 0.1] = np.nan
    assert cd.LaggedCorrelation(max_lag=6)(x, rate=1)["delay"][0, 1] == pytest.approx(3, abs=0.15)


def test_a_gap_is_not_closed_up(rng):
    x = 1e-3 * rng.normal(size=(100, 2))
    x[47, 0], x[54, 1], x[48:54] = 1, 1, np.nan
    assert abs(cd.LaggedCorrelation(max_lag=3)(x, rate=1)["matrix"][0, 1]) < 0.2


def test_a_peak_beyond_the_range_is_flagged_and_bad_ranges_are_refused(rng):
    result = cd.LaggedCorrelation(max_lag=3)(delayed(rng, np.array([0, 6])), rate=1)
    assert (result["at_edge"][0, 1], result["delay"][0, 1]) == (1, 3)
    with pytest.raises(JobError, match="max_lag: is required"):
        cd.LaggedCorrelation()
    with pytest.raises(JobError, match="under one sample"):
        cd.LaggedCorrelation(max_lag=1)(walk(rng), rate=0.5)
