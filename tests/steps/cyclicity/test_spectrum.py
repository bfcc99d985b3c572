import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.io import loadmat
from scipy.linalg import block_diag

import cyclicdask as cd
from cyclicdask.errors import ScanError
from tests.samples import spectra

TURN = np.array([[0, 1.0], [-1, 0]])


@given(st.integers(0, 999), st.integers(2, 70), st.sampled_from([1e-30, 1, 1e12]))
def test_equals_a_complex_eigensolver(seed, size, unit):
    matrix = np.random.default_rng(seed).normal(size=(size, size)) * unit
    matrix -= matrix.T.copy()
    result, moduli = cd.Spectrum()(matrix), np.linalg.eigvalsh(1j * matrix)[::-1]
    np.testing.assert_allclose(result["eigenvalue"], moduli[: min(4, size // 2)], rtol=1e-10)
    assert result["ratio"] == pytest.approx(moduli[0] / moduli[1] if size > 3 else np.inf)
    for value, vector in zip(result["eigenvalue"].values, result["vector"].values, strict=True):
        np.testing.assert_allclose(matrix @ vector / value, 1j * vector, atol=1e-10)
        assert np.linalg.norm(vector) == pytest.approx(1)
        phases = np.sort(np.angle(vector) % (2 * np.pi))
        assert phases[0] == pytest.approx(2 * np.pi - phases[-1])
        assert 2 * phases[0] >= np.diff(phases).max() - 1e-9
    assert (np.argsort(result["rank"].values) == np.argsort(np.angle(result["vector"].values[0]) % (2 * np.pi))).all()


def test_equal_eigenvalues_get_orthogonal_vectors(rng):
    for basis in (np.eye(7), np.linalg.qr(rng.normal(size=(7, 7)))[0]):
        matrix = basis @ block_diag(TURN, TURN, TURN, 0) @ basis.T
        vectors = cd.Spectrum()(matrix)["vector"].values
        np.testing.assert_allclose(vectors @ vectors.conj().T, np.eye(3), atol=1e-10)
        np.testing.assert_allclose(vectors @ matrix.T, 1j * vectors, atol=1e-10)


def test_rank_two_and_rank_zero():
    offsets = np.linspace(0, 2, 9)
    result = cd.Spectrum(modes=1)(np.sin(offsets - offsets[:, None]))
    assert result["ratio"] == np.inf
    assert result["rank"].values.tolist() == list(range(9))
    assert cd.Spectrum()(np.zeros((5, 5)))["rank"].isnull().all()


def test_a_symmetric_matrix_is_refused(rng):
    with pytest.raises(ScanError, match="not antisymmetric"):
        cd.Spectrum()(np.corrcoef(rng.normal(size=(5, 50))))


def test_the_published_orders_are_reproduced(data):
    count = 0
    for path in (data / "schlafly").glob("*.mat"):
        cells = loadmat(path)
        for ordered, order in zip(cells["slm"].ravel(), cells["perms"].ravel(), strict=True):
            place = np.argsort(order.ravel())
            assert (cd.Spectrum()(ordered[np.ix_(place, place)])["rank"] == place).all()
            count += 1
    assert count == 229


@pytest.mark.parametrize("seed", range(10))
def test_shuffled_noisy_chains_come_back(seed):
    def order(truth, mode=0, **settings):
        vector = spectra(truth, **settings)["vector"][mode]
        return vector["channel"].values[np.argsort(np.angle(vector.values) % (2 * np.pi))].tolist()

    def rotations(names):
        return [np.roll(names.values, shift).tolist() for shift in range(len(names))]

    short, circle = cd.simulate.chain(noise=0.2, seed=seed), cd.simulate.chain(12, span=1, noise=0.2, seed=seed)
    assert order(short) == short["order"].values.tolist()
    assert order(circle) in rotations(circle["order"])
    assert order(circle, gsr=True) in rotations(circle["order"])
    drowned = cd.simulate.chain(shared=3, seed=seed)
    assert order(drowned, gsr=True) in rotations(drowned["order"])
    two = cd.simulate.chain(11, span=1, second_harmonic=0.35, seed=seed)
    assert order(two, mode=1) in rotations(two["second_order"])


def test_regressing_a_short_chain_on_its_own_mean_leaves_no_area():
    """One harmonic spans a plane, and the regression leaves a line of it. No order can survive that."""
    truth = cd.simulate.chain(noise=0, shuffle=False)
    assert abs(cd.LeadMatrix()(cd.Preprocess(gsr=True, scale="none")(truth))["matrix"]).max() < 1e-9


@pytest.mark.parametrize("seed", range(5))
def test_phase_follows_distance_in_the_gossip_network(seed):
    truth = cd.simulate.gossip(seed=seed)
    phase = np.angle(spectra(truth)["vector"].values[0]) % (2 * np.pi)
    assert np.corrcoef(phase, truth["distance"])[0, 1] > 0.95
