"""The leading eigenpairs of a real antisymmetric matrix.

Householder reflections make the matrix tridiagonal, with superdiagonal e. Take the symmetric tridiagonal matrix T that
has e on both sides of a zero diagonal. If y is an eigenvector of T for λ, then `i^k y[k]` is one of the antisymmetric
matrix for iλ. This stays in real arithmetic and, unlike the eigenproblem of AᵀA, does not square the condition number.
LAPACK solves T. It has no reduction for antisymmetric matrices, and its Hermitian solver takes five times as long.
"""

import numpy as np

from cyclicdask.numerics.jit import kernel
from cyclicdask.numerics.missing import frozen
from cyclicdask.steps.cyclicity.order.phases import cut_at_largest_gap

NEGLIGIBLE = 1e-11


@kernel
def dot(a: np.ndarray, b: np.ndarray) -> float:
    total = 0.0
    for i in range(len(a)):
        total += a[i] * b[i]
    return total


@kernel
def _tridiagonalise(a: np.ndarray) -> np.ndarray:
    """Reduce the lower triangle of `a` in place, and return the superdiagonal.

    Afterwards `a[k, :k]` holds the vector u of the k-th reflection, `I − u uᵀ`. A reflection adds `u pᵀ − p uᵀ` to the
    matrix, where `p = A u`. That is put off until the pass that finds the next p, so each reflection reads `a` once.
    """
    size = len(a)
    upper = np.zeros(size)
    last_u = np.zeros(size)
    last_p = np.zeros(size)
    p = np.zeros(size)
    for k in range(size - 1, 0, -1):
        u = a[k, :k]
        for j in range(k):
            u[j] += last_u[k] * last_p[j] - last_p[k] * last_u[j]
        length = np.copysign(np.sqrt(dot(u, u)), u[k - 1])
        upper[k - 1] = length
        u[k - 1] += length
        scale = 1 / np.sqrt(length * u[k - 1]) if length else 0.0
        for j in range(k):
            u[j] *= scale
        for i in range(k):
            last_u_i = last_u[i]
            last_p_i = last_p[i]
            u_i = u[i]
            total = 0.0
            for j in range(i):
                entry = a[i, j] + last_u_i * last_p[j] - last_p_i * last_u[j]
                a[i, j] = entry
                total += entry * u[j]
                p[j] -= entry * u_i
            p[i] = total
        for j in range(k):
            last_u[j] = u[j]
            last_p[j] = p[j]
    return upper


@kernel
def asymmetry(matrix: np.ndarray) -> tuple[float, float, int]:
    """Give the largest `|A + Aᵀ|`, the largest `|A|`, and the number of pairs that are not finite."""
    worst = largest = 0.0
    missing = 0
    for i in range(len(matrix)):
        for j in range(i + 1):
            total = abs(matrix[i, j] + matrix[j, i])
            if total < np.inf:
                worst = max(worst, total)
                largest = max(largest, abs(matrix[i, j]))
            else:
                missing += 1
    return worst, largest, missing


@kernel
def _reduced(matrix: np.ndarray) -> tuple[np.ndarray, np.ndarray, float]:
    """Reduce a matrix in units of its largest entry. Return the reflections, the superdiagonal and that unit."""
    unit = asymmetry(matrix)[1]
    unit = unit if unit > 0 else 1.0
    reflections = np.empty(matrix.shape)
    for i in range(len(matrix)):
        for j in range(i):
            reflections[i, j] = (matrix[i, j] - matrix[j, i]) * (0.5 / unit)
    return reflections, _tridiagonalise(reflections), unit


@kernel
def _reflected_back(reflections: np.ndarray, y: np.ndarray) -> np.ndarray:
    """Turn rows that are eigenvectors of T into the real and imaginary parts of the original matrix's."""
    count, size = y.shape
    parts = np.zeros((2, count, size))
    for mode in range(count):
        for k in range(size):
            parts[k % 2, mode, k] = y[mode, k] if k % 4 < 2 else -y[mode, k]
        for k in range(1, size):
            for part in range(2):
                along = dot(reflections[k, :k], parts[part, mode])
                for j in range(k):
                    parts[part, mode, j] -= along * reflections[k, j]
    return parts


def leading_modes(matrix: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """Find the `count` largest moduli |λ|, and as rows their unit vectors for +i|λ|, cut at the largest gap.

    A mode that is only rounding error has a modulus of zero and a vector of NaN.
    """
    from scipy.linalg import eigh_tridiagonal

    size = len(matrix)
    reflections, upper, unit = _reduced(frozen(matrix))
    values, y = eigh_tridiagonal(np.zeros(size), upper[:-1], False, "i", (size - count, size - 1), check_finite=False)
    real, imaginary = _reflected_back(reflections, np.ascontiguousarray(y.T[::-1]))
    vectors = cut_at_largest_gap(real + 1j * imaginary)
    negligible = values[::-1] <= NEGLIGIBLE * max(values[-1], 1.0)
    vectors[negligible] = complex(np.nan, np.nan)
    return np.where(negligible, 0, values[::-1] * unit), vectors


@kernel
def reaching(triangles: np.ndarray, size: int, modulus: float) -> int:
    """Count the antisymmetric matrices, given as upper triangles, that have an eigenvalue of at least this modulus."""
    a = np.zeros((size, size))
    count = 0
    for triangle in triangles:
        if dot(triangle, triangle) < modulus**2:  # the sum of all the squared moduli
            continue
        at = 0
        for i in range(size):
            for j in range(i + 1, size):
                a[j, i] = -triangle[at] / modulus
                at += 1
        pivot = 1.0  # of I − T, which is positive definite unless an eigenvalue reaches 1
        for entry in _tridiagonalise(a):
            pivot = 1 - entry**2 / pivot
            if pivot <= 0:
                count += 1
                break
    return count
