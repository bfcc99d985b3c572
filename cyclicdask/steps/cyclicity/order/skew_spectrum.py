"""The leading eigenpairs of a real antisymmetric matrix.

Householder reflections make it tridiagonal, with superdiagonal e. If y is an eigenvector, for λ, of the
symmetric tridiagonal matrix with e on both sides of a zero diagonal, then `i^k y[k]` is one for iλ. This
stays in real arithmetic and, unlike an eigenproblem on AᵀA, does not square the condition number.
"""

import numpy as np

from cyclicdask.numerics.jit import inlined, kernel
from cyclicdask.numerics.lanes import WIDTH, load, splat, store, summed
from cyclicdask.steps.cyclicity.order.phases import cut_at_largest_gap
from cyclicdask.steps.cyclicity.order.tridiagonal import dot, largest_pairs

NEGLIGIBLE = 1e-11


@inlined
def _reflect(a: np.ndarray, i: int, work: np.ndarray) -> None:
    """Apply the last reflection to row i, left of the diagonal, and add what is then there to `A u` for the next.

    The rows of `work` are the last u and `A u`, the next u, and the two triangles' parts of its `A u`.
    """
    width, total = work.shape[1], splat(0.0)
    old_u, old_pull, new_u = splat(work[0, i]), splat(work[1, i]), splat(work[2, i])
    for j in range(0, i, WIDTH):
        at, count = i * len(a) + j, i - j
        entries = load(a, at, count) + old_u * load(work, width + j, count) - old_pull * load(work, j, count)
        store(a, at, count, entries)
        total = total + entries * load(work, 2 * width + j, WIDTH)
        store(work, 3 * width + j, WIDTH, load(work, 3 * width + j, WIDTH) - entries * new_u)
    work[4, i] = summed(total)


@kernel
def _tridiagonalise(a: np.ndarray) -> np.ndarray:
    """Return the superdiagonal. Row k is left holding, in `a[k, :k]`, u of the reflection `I − u uᵀ`.

    Only the lower triangle is read, once for each reflection.
    """
    size = len(a)
    upper, work = np.zeros(size), np.zeros((5, size + -size % WIDTH))
    for k in range(size - 1, 0, -1):
        u = a[k, :k]
        for j in range(k):
            u[j] += work[0, k] * work[1, j] - work[1, k] * work[0, j]
        length = np.copysign(np.sqrt(dot(u, u)), u[k - 1])
        upper[k - 1] = length
        u[k - 1] += length
        scale = 1 / np.sqrt(length * u[k - 1]) if length else 0.0
        for j in range(k):
            u[j] *= scale
            work[2, j], work[3, j] = u[j], 0.0
        for i in range(k):
            _reflect(a, i, work)
        for j in range(k):
            work[0, j], work[1, j] = u[j], work[3, j] + work[4, j]
    return upper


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
        for j in range(i):
            a[i, j] = (matrix[i, j] - matrix[j, i]) * (0.5 / largest if largest > 0 else 0.0)
    count = min(max(modes, 2), size // 2)
    values, bases = largest_pairs(_tridiagonalise(a), count)
    moduli, vectors, rank = np.zeros(modes), np.empty((modes, size), np.complex128), np.empty(size)
    vectors[:] = complex(np.nan, np.nan)
    rank[:] = np.nan
    floor = NEGLIGIBLE * max(values[0], 1.0)
    for mode in range(modes):
        if values[mode] <= floor:
            break
        moduli[mode] = values[mode] * largest
        real, imaginary = np.zeros(size), np.zeros(size)
        for k in range(size):
            part = imaginary if k % 2 else real
            part[k] = bases[mode, k] * (1 - (k & 2))
        for k in range(1, size):
            along_real, along_imaginary = dot(a[k, :k], real), dot(a[k, :k], imaginary)
            for j in range(k):
                real[j] -= along_real * a[k, j]
                imaginary[j] -= along_imaginary * a[k, j]
        for k in range(size):
            vectors[mode, k] = complex(real[k], imaginary[k])
        place = cut_at_largest_gap(vectors[mode])
        if mode == 0:
            for k in range(size):
                rank[k] = place[k]
    second = values[1] if count > 1 and values[1] > floor else 0.0
    return moduli, vectors, values[0] / second if moduli[0] > 0 else np.nan, rank


@kernel
def reaching(triangles: np.ndarray, size: int, modulus: float) -> int:
    """How many antisymmetric matrices, given as upper triangles, have an eigenvalue of at least this modulus."""
    a, count = np.zeros((size, size)), 0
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
