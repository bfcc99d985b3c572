"""Inverting positive definite matrices. This imports `scipy.linalg`, so other kernels stay apart from it."""

import numpy as np

from cyclicdask.numerics.jit import kernel, lapack

_dpotrf, _dpotri = lapack("dpotrf", 5), lapack("dpotri", 5)


@kernel
def invert(matrix: np.ndarray) -> bool:
    """Invert a symmetric matrix in place, by Cholesky. Returns whether it was positive definite."""
    size, triangle, numbers = len(matrix), np.empty(1, np.uint8), np.empty(2, np.int32)
    triangle[0], numbers[0] = ord("L"), size
    _dpotrf(triangle.ctypes, numbers.ctypes, matrix.ctypes, numbers.ctypes, numbers[1:].ctypes)
    if numbers[1] == 0:
        _dpotri(triangle.ctypes, numbers.ctypes, matrix.ctypes, numbers.ctypes, numbers[1:].ctypes)
    for a in range(size):
        for b in range(a):
            matrix[a, b] = matrix[b, a]
    return numbers[1] == 0
