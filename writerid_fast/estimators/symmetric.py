"""Linear algebra on symmetric float64 matrices, with LAPACK's shortcuts on the CPU."""

import numpy as np

from ..kernels.runtime.arrays import Array, is_cupy, namespace
from ..kernels.runtime.blas import serial_if_small

_LEAST_SIDE_FOR_CHOLESKY = 512  # A smaller matrix does not repay importing SciPy's routines.
_MOST_SIDE_FOR_ALL = 256  # Nor does this one, to find only some eigenvectors.
_SIDE_PER_EIGENVECTOR = 4  # With more eigenvectors, finding all is about as quick.


def leading_eigenpairs(matrix: Array, count: int | None) -> tuple[Array, Array]:
    """The `count` largest eigenvalues, or all, in falling order, and their eigenvectors as columns."""
    side = len(matrix)
    if count and not is_cupy(matrix) and side > _MOST_SIDE_FOR_ALL and count * _SIDE_PER_EIGENVECTOR < side:
        from scipy.linalg import eigh

        values, vectors = eigh(matrix, subset_by_index=(side - count, side - 1))
        if len(values) == count:  # LAPACK may lose some where many are equal.
            return values[::-1], vectors[:, ::-1]
    with serial_if_small(matrix):
        values, vectors = namespace(matrix).linalg.eigh(matrix)
    return values[::-1][:count], vectors[:, ::-1][:, :count]


def positive_inverse(matrix: Array) -> Array:
    """The inverse of a matrix that is positive definite, unless rounding has spoilt that."""
    if not is_cupy(matrix) and len(matrix) >= _LEAST_SIDE_FOR_CHOLESKY:
        from scipy.linalg.lapack import dpotrf, dpotri

        factor, failed = dpotrf(matrix.T, lower=True)
        if not failed:
            lower, _ = dpotri(factor, lower=True, overwrite_c=True)
            inverse = lower + lower.T
            np.fill_diagonal(inverse, lower.diagonal())
            return inverse
    return namespace(matrix).linalg.inv(matrix)
