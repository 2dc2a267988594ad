"""Ridge regression by conjugate gradients, for use inside Numba kernels.

Rows are float32 and vectors float64, both padded with zeros to a multiple of `WIDTH`.
"""

from typing import Any

import numpy as np

from . import simd
from .jit import inline

WIDTH = 8


@inline
def _load(rows: np.ndarray, row: int, at: int) -> Any:
    return simd.convert(simd.load(rows, row * rows.shape[1] + at, WIDTH), np.float64)


@inline
def row_dot(rows: np.ndarray, row: int, vector: np.ndarray) -> float:
    sums = simd.splat(0.0, WIDTH)
    for at in range(0, len(vector), WIDTH):
        sums = simd.fma(_load(rows, row, at), simd.load(vector, at, WIDTH), sums)
    return simd.total(sums)


@inline
def add_row(rows: np.ndarray, row: int, factor: float, vector: np.ndarray) -> None:
    for at in range(0, len(vector), WIDTH):
        simd.store(vector, at, simd.fma(_load(rows, row, at), simd.splat(factor, WIDTH), simd.load(vector, at, WIDTH)))


@inline
def dot(a: np.ndarray, b: np.ndarray, length: int) -> float:
    total = 0.0
    for i in range(length):
        total += a[i] * b[i]
    return total


@inline
def solve_ridge(
    rows: np.ndarray, costs: np.ndarray, active: np.ndarray, residual: np.ndarray, tolerance: float
) -> np.ndarray:
    """Solves (I + the sum over active rows of cost * row row') step = `residual`, which it uses up."""
    width = len(residual)
    step, direction, image = np.zeros(width), residual.copy(), np.empty(width)
    squares = dot(residual, residual, width)
    enough = tolerance * tolerance * squares
    for _ in range(100 + 10 * width):  # rounding makes it take more than the textbook's `width`
        if squares <= enough:
            break
        for i in range(width):
            image[i] = direction[i]
        for row in active:
            add_row(rows, row, costs[row] * row_dot(rows, row, direction), image)
        length = squares / dot(direction, image, width)
        for i in range(width):
            step[i] += length * direction[i]
            residual[i] -= length * image[i]
        before, squares = squares, dot(residual, residual, width)
        for i in range(width):
            direction[i] = residual[i] + squares / before * direction[i]
    return step
