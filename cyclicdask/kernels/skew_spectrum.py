"""The leading eigenpairs of a real antisymmetric matrix.

Householder reflections make it tridiagonal, with superdiagonal e. If y is an eigenvector, for λ, of the
symmetric tridiagonal matrix with e on both sides of a zero diagonal, then `i^k y[k]` is one for iλ. This
stays in real arithmetic and, unlike an eigenproblem on AᵀA, does not square the condition number.
"""

import numpy as np

from cyclicdask.kernels.jit import kernel, lapack
from cyclicdask.kernels.phases import cut_at_largest_gap

NEGLIGIBLE = 1e-11
_dstevx = lapack("dstevx", 18)


@kernel
def _dot(a: np.ndarray, b: np.ndarray) -> float:
    total = 0.0
    for i in range(len(a)):
        total += a[i] * b[i]
    return total


@kernel
def _tridiagonalise(a: np.ndarray) -> np.ndarray:
    """Return the superdiagonal. Row k is left holding, in `a[k, :k]`, u of the reflection `I − u uᵀ`."""
    size = len(a)
    upper, pulled = np.zeros(size), np.empty(size)
    for k in range(size - 1, 0, -1):
        u = a[k, :k]
        length = np.sqrt(_dot(u, u))
        if length == 0:
            continue
        length = np.copysign(length, u[k - 1])
        upper[k - 1] = length
        u[k - 1] += length
        scale = 1 / np.sqrt(length * u[k - 1])
        for j in range(k):
            u[j] *= scale
        for i in range(k):
            total = 0.0
            for j in range(k):
                total += a[i, j] * u[j]
            pulled[i] = total
        for i in range(k):
            u_i, pulled_i = u[i], pulled[i]
            for j in range(k):
                a[i, j] += u_i * pulled[j] - pulled_i * u[j]
    return upper


@kernel
def _largest_of_tridiagonal(upper: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """The `count` largest eigenvalues, ascending, and their vectors as rows."""
    size = len(upper)
    letters, numbers = np.empty(2, np.uint8), np.zeros(5, np.int32)
    letters[0], letters[1] = ord("V"), ord("I")
    numbers[0], numbers[1] = size, size - count + 1
    n, zero = numbers.ctypes, np.zeros(1)
    diagonal, values, vectors = np.zeros(size), np.empty(size), np.empty((count, size))
    work, integers = np.empty(5 * size), np.empty(6 * size, np.int32)
    _dstevx(
        letters.ctypes, letters[1:].ctypes, n, diagonal.ctypes, upper.ctypes, zero.ctypes, zero.ctypes,
        numbers[1:].ctypes, n, zero.ctypes, numbers[2:].ctypes, values.ctypes, vectors.ctypes, n,
        work.ctypes, integers[size:].ctypes, integers.ctypes, numbers[3:].ctypes,
    )  # fmt: skip
    if numbers[3] != 0 or numbers[2] != count:
        raise ArithmeticError("the eigenvectors did not converge")
    return values[:count], vectors


@kernel
def asymmetry(matrix: np.ndarray) -> tuple[float, float, int]:
    """The largest `|A + Aᵀ|`, the largest `|A|`, and how many entries are not finite."""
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
    """Moduli, unit vectors for +i|λ| cut at their largest gap, |λ1|/|λ3|, and the first mode's ranks.

    `largest` is the largest entry. A mode at rounding level has modulus zero and a vector of NaN.
    """
    size = len(matrix)
    a = np.empty((size, size))
    for i in range(size):
        for j in range(size):
            a[i, j] = (matrix[i, j] - matrix[j, i]) * (0.5 / largest if largest > 0 else 0.0)
    count = min(max(modes, 2), size // 2)
    values, bases = _largest_of_tridiagonal(_tridiagonalise(a), count)
    moduli, vectors, rank = np.zeros(modes), np.empty((modes, size), np.complex128), np.empty(size)
    vectors[:] = complex(np.nan, np.nan)
    rank[:] = np.nan
    floor = NEGLIGIBLE * max(values[count - 1], 1.0)
    for mode in range(modes):
        if values[count - 1 - mode] <= floor:
            break
        moduli[mode] = values[count - 1 - mode] * largest
        real, imaginary = np.zeros(size), np.zeros(size)
        for k in range(size):
            part = imaginary if k % 2 else real
            part[k] = bases[count - 1 - mode, k] * (1 - (k & 2))
        for k in range(1, size):
            along_real, along_imaginary = _dot(a[k, :k], real), _dot(a[k, :k], imaginary)
            for j in range(k):
                real[j] -= along_real * a[k, j]
                imaginary[j] -= along_imaginary * a[k, j]
        for k in range(size):
            vectors[mode, k] = complex(real[k], imaginary[k])
        place = cut_at_largest_gap(vectors[mode])
        if mode == 0:
            for k in range(size):
                rank[k] = place[k]
    second = values[count - 2] if count > 1 and values[count - 2] > floor else 0.0
    return moduli, vectors, values[count - 1] / second if moduli[0] > 0 else np.nan, rank


@kernel
def reaching(triangles: np.ndarray, size: int, modulus: float) -> int:
    """How many antisymmetric matrices, given as upper triangles, have an eigenvalue of at least this modulus."""
    a, count = np.zeros((size, size)), 0
    for triangle in triangles:
        if _dot(triangle, triangle) < modulus**2:  # the sum of all the squared moduli
            continue
        at = 0
        for i in range(size):
            a[i, i] = 0.0
            for j in range(i + 1, size):
                a[i, j] = triangle[at] / modulus
                a[j, i] = -a[i, j]
                at += 1
        pivot = 1.0  # of I − T, which is positive definite unless an eigenvalue reaches 1
        for entry in _tridiagonalise(a):
            pivot = 1 - entry**2 / pivot
            if pivot <= 0:
                count += 1
                break
    return count
