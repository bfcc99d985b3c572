import numpy as np
import pytest
from scipy import signal

import cyclicdask as cd
from cyclicdask.errors import ScanError
from cyclicdask.steps.cyclicity.nulls.flattening import local_means
from cyclicdask.steps.cyclicity.nulls.surrogates import area_factors, cycle_spectrum, flipped_areas
from cyclicdask.steps.cyclicity.order.skew_spectrum import reaching
from tests.reference import cyclicity as reference
from tests.samples import walk, with_gaps
from validation import series


@pytest.mark.parametrize("samples", [60, 61])
def test_surrogate_areas_equal_those_of_surrogate_series(samples, rng):
    x = walk(rng, samples)
    spectrum = cycle_spectrum(x, np.ones(samples, bool))
    flips = rng.integers(2, size=(30, len(spectrum)))
    areas, moduli = flipped_areas(*area_factors(spectrum, samples - 1), flips), []
    for flip, triangle in zip(flips, areas, strict=True):
        turn = np.fft.irfft(np.where(flip[:, None], spectrum.conj(), spectrum), samples - 1, axis=0)
        np.testing.assert_allclose(np.cov(turn.T), np.cov(reference.closed(x)[:-1].T))
        matrix = reference.lead_matrix(np.vstack([turn, turn[0]]))
        np.testing.assert_allclose(triangle, matrix[np.triu_indices(5, 1)], atol=1e-9)
        moduli.append(np.linalg.norm(matrix, 2))
    assert [reaching(areas, 5, modulus * (1 - 1e-9)) for modulus in sorted(moduli)] == list(range(30, 0, -1))
    assert cd.CyclicityTest()(x)["eigenvalue"] == pytest.approx(
        cd.Spectrum()(cd.LeadMatrix()(x))["eigenvalue"][0].item()
    )


@pytest.mark.parametrize("setting", ["plain", "filtered", "gaps"])
def test_it_holds_its_level_on_autocorrelated_channels_that_share_a_signal(setting, rng):
    white = rng.normal(size=(800, 260, 11))
    x = signal.lfilter([1], [1, -0.8], white[..., 1:] + 1.5 * white[..., :1] * rng.uniform(0.5, 1.5, 10), axis=1)[
        :, 60:
    ]
    scans = [with_gaps(scan, rng) for scan in x] if setting == "gaps" else x
    clean = cd.Preprocess(band=(0.008, 0.08) if setting == "filtered" else None)(scans, rate=0.5)
    p = cd.CyclicityTest(surrogates=199)(clean)["p"]
    assert 0.02 < (p <= 0.05).mean() < 0.075
    assert p.mean() == pytest.approx(0.5, abs=0.04)


def test_it_finds_a_chain_and_flags_a_pure_tone():
    chain = cd.CyclicityTest()(cd.simulate.chain(noise=1, cycles=100, jitter=0.6))
    assert (chain["p"], chain["single_bin"]) == (0.001, 0)
    tone = cd.CyclicityTest()(cd.simulate.chain(noise=0.05, jitter=0))
    assert tone["single_bin"] == 1
    assert cd.CyclicityTest()(np.outer(np.sin(np.arange(99)), [1, 2.3, -4]))["p"] == 1


def rejected(scans, **settings):
    test = cd.CyclicityTest(surrogates=39, **settings)
    return np.mean([test(scan, seed=seed)["p"] <= 0.05 for seed, scan in enumerate(scans)])


@pytest.mark.parametrize("kind", ["shared_envelope", "amplitude_steps", "skewed"])
def test_changes_of_amplitude_pass_for_lags_only_without_flattening(kind, rng):
    scans = [series.lag_free(rng, kind, 200, 8) for _ in range(600)]
    assert rejected(scans) < 0.075
    assert rejected(scans[:200], flatten=False) > 0.2


def test_emg_of_one_synergy_has_no_lags():
    scans = [cd.simulate.emg(1, 4, changes=0, rate=250, seed=seed)["series"] for seed in range(300)]
    assert rejected(scans) < 0.075


def test_flattening_gives_no_lags_to_shared_pulses_that_fade_slowly(rng):
    def pulses():
        onsets = (rng.random(20_000) < 0.05) * rng.exponential(5, 20_000)
        wave = signal.lfilter([1], [1, -0.85], onsets)
        return np.outer(wave, [0.1, 0.4, 1]) + 0.3 * rng.normal(size=(20_000, 3))

    assert rejected(pulses() for _ in range(300)) < 0.075


def test_flattening_costs_little_power_and_leaves_the_eigenvalue(rng):
    scans = [series.with_lag(rng, series.autocorrelated(rng, 200, 8), 0.8) for _ in range(400)]
    assert rejected(scans) > 0.9 * rejected(scans, flatten=False) > 0.7
    assert cd.CyclicityTest()(scans[0])["eigenvalue"] == cd.CyclicityTest(flatten=False)(scans[0])["eigenvalue"]


def test_local_means_equal_a_product_with_the_window(rng):
    x, kept, widths = rng.random((401, 2)), rng.random(401) < 0.8, np.array([1.0, 7.0])
    distances = np.abs(np.subtract.outer(np.arange(401), np.arange(401)))
    for channel, width in enumerate(widths):
        one_pass = np.tanh(np.arcsinh(width) / 2) ** (2 * distances)
        window = one_pass @ one_pass
        assert np.average(distances[200] ** 2, weights=window[200]) == pytest.approx(width**2)
        expected = kept * (window @ (kept * x[:, channel])) / (window @ kept)
        np.testing.assert_allclose(local_means(x, kept, widths)[:, channel], expected)


def test_a_scan_of_few_cycles_is_not_tested_and_the_job_says_so(tmp_path):
    chains = [cd.simulate.chain(cycles=cycles, noise=0.001)["series"] for cycles in (2, 60)]
    with pytest.raises(ScanError, match="it has 12 usable samples, and the test needs 13"):
        cd.CyclicityTest()(chains[1][:12])
    for subject, chain in zip("ab", chains, strict=True):
        cd.ingest(tmp_path / "s", chain.expand_dims(subject=[subject]))
    outcome = cd.run(tmp_path / "s", cd.Job(steps={"test": cd.CyclicityTest()}))
    np.testing.assert_array_equal(cd.open_results(tmp_path / "s", "job")["test"]["p"].isnull(), [True, False])
    assert "p ≤ 0.05 in 1 of 1 scan, where chance gives 0.05; 1 scan had under four cycles" in str(outcome)
