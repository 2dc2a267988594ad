"""Decorrelation by the library's factorisations, in float64."""

import numpy as np

from ..runtime.arrays import Array, namespace
from ..runtime.blas import serial_if_small

_SMALLEST_EIGENVALUE = 1e-8  # relative; below it the Gram matrix has lost half its digits


def plain_decorrelate(w: Array) -> Array:
    """Gives an orthogonal matrix even for a singular `w`."""
    linalg = namespace(w).linalg
    w = w.astype(np.float64)
    with serial_if_small(w):
        values, vectors = linalg.eigh(w @ w.T)
        if values[0] > _SMALLEST_EIGENVALUE * values[-1]:
            return (vectors * values**-0.5) @ (vectors.T @ w)
        left, _, right = linalg.svd(w)
        return left @ right
