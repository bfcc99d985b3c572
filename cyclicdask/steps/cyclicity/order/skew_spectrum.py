"""The leading eigenpairs of a real antisymmetric matrix.

Householder reflections make the matrix tridiagonal, with superdiagonal e. Take the symmetric tridiagonal matrix T that
has e on both sides of a zero diagonal. If y is an eigenvector of T for λ, then `i^k y[k]` is one of the antisymmetric
matrix for iλ. This stays in real arithmetic and, unlike the eigenproblem of AᵀA, does not square the condition number.
LAPACK has no solver for such matrices, and its Hermitian one takes several times as long.
"""

import numpy as np

from cyclicdask.numerics.jit import kernel
from cyclicdask.steps.cyclicity.order.phases import cut_at_largest_gap
from cyclicdask.steps.cyclicity.order.tridiagonal import dot, largest_pairs

NEGLIGIBLE = 1e-11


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
            last_u_i, last_p_i, u_i = last_u[i], last_p[i], u[i]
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
def _eigenvector(reflections: np.ndarray, y: np.ndarray, out: np.ndarray) -> None:
    """Turn an eigenvector y of the symmetric tridiagonal matrix into one of the antisymmetric matrix."""
    size = len(y)
    real = np.zeros(size)
    imaginary = np.zeros(size)
    for k in range(size):
        part = imaginary if k % 2 else real
        part[k] = y[k] if k % 4 < 2 else -y[k]
    for k in range(1, size):
        u = reflections[k, :k]
        along_real = dot(u, real)
        along_imaginary = dot(u, imaginary)
        for j in range(k):
            real[j] -= along_real * u[j]
            imaginary[j] -= along_imaginary * u[j]
    for k in range(size):
        out[k] = complex(real[k], imaginary[k])


@kernel
def asymmetry(matrix: np.ndarray) -> tuple[float, float, int]:
    """Return the largest entry of `|A + Aᵀ|`, the largest of `|A|`, and how many entries are not finite."""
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
def leading_modes(matrix: np.ndarray, largest: float, modes: int) -> tuple[np.ndarray, np.ndarray, float, np.ndarray]:
    """Find the leading modes of a matrix whose `largest` entry is given.

    Returns their moduli, their unit vectors for +i|λ| cut at the largest gap, the ratio |λ1|/|λ3|, and each channel's
    rank in the first mode. A mode that is only rounding error has a modulus of zero and a vector of NaN.
    """
    size = len(matrix)
    a = np.empty((size, size))
    for i in range(size):
        for j in range(i):
            a[i, j] = (matrix[i, j] - matrix[j, i]) * (0.5 / largest if largest > 0 else 0.0)
    count = min(max(modes, 2), size // 2)
    values, bases = largest_pairs(_tridiagonalise(a), count)
    moduli = np.zeros(modes)
    vectors = np.full((modes, size), complex(np.nan, np.nan))
    rank = np.full(size, np.nan)
    floor = NEGLIGIBLE * max(values[0], 1.0)
    for mode in range(modes):
        if values[mode] <= floor:
            break
        moduli[mode] = values[mode] * largest
        _eigenvector(a, bases[mode], vectors[mode])
        place = cut_at_largest_gap(vectors[mode])
        if mode == 0:
            for k in range(size):
                rank[k] = place[k]
    second = values[1] if count > 1 and values[1] > floor else 0.0
    return moduli, vectors, values[0] / second if moduli[0] > 0 else np.nan, rank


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
