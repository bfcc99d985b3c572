import numpy as np
import pytest
from scipy import signal

import cyclicdask as cd
from cyclicdask.kernels.skew_spectrum import reaching
from cyclicdask.kernels.surrogates import area_factors, cycle_spectrum, flipped_areas
from tests.reference import cyclicity as reference
from tests.samples import walk, with_gaps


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
