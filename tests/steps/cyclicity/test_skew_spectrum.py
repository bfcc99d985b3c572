import numpy as np
import pytest

from cyclicdask.steps.cyclicity.order.skew_spectrum import leading_modes

KINDS = {
    "random": lambda rng, n: rng.normal(size=n),
    "graded": lambda rng, n: rng.normal(size=n) * 10.0 ** rng.integers(-18, 1, n),
    "equal blocks": lambda rng, n: np.resize([1.0, 2.0, 3.0, 0.0], n),
    "barely joined blocks": lambda rng, n: np.resize([1.0, 10.0 ** rng.integers(-17, -9)], n),
    "whole numbers": lambda rng, n: rng.integers(-2, 3, n).astype(float),
    "close pairs": lambda rng, n: np.abs(np.arange(n) - (n - 1) / 2),
}


@pytest.mark.parametrize("kind", KINDS)
def test_hard_tridiagonal_matrices_equal_a_dense_solver(kind, rng):
    for size in [*range(2, 40), 101, 400]:
        upper = KINDS[kind](rng, size - 1)
        matrix = np.diag(upper, 1) - np.diag(upper, -1)
        expected = np.linalg.eigvalsh(1j * matrix)[::-1][: size // 2]
        values, vectors = leading_modes(matrix, size // 2)
        real = values > 0
        assert (expected[~real] <= 1.01e-11 * expected[0]).all()
        values, vectors = values[real], vectors[real]
        np.testing.assert_allclose(values, expected[real], rtol=0, atol=1e-14 * expected[0])
        np.testing.assert_allclose(vectors @ matrix.T, 1j * values[:, None] * vectors, rtol=0, atol=1e-12 * expected[0])
        np.testing.assert_allclose(vectors @ vectors.conj().T, np.eye(len(values)), atol=1e-10)
