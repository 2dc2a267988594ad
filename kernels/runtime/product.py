"""A single-threaded matrix product for use inside Numba kernels, on operands that fit in cache.

The right operand and the result are panels, as wide as the vector `zero` that the caller gives: usually `PANEL` float32
columns. The left operand is broadcast one number at a time, so any strides will do and a transpose is free. Six rows of
a panel fill twelve registers. Operands of int32 hold pairs of int16 along the inner side, and multiply twice as fast.
"""

import numpy as np

from .jit import inline
from .simd import LANES, Vector, lanes_of, load, multiply_add, splat_at, store

PANEL = 2 * LANES
TILE_ROWS = 6


@inline
def aligned_zeros(size: int, dtype: type = np.float32) -> np.ndarray:
    """Starts on a cache line, so that no vector straddles two."""
    memory: np.ndarray = np.zeros(size + 16, dtype)
    skip = (-np.int64(memory.ctypes.data) % 64) // memory.itemsize
    return memory[skip : skip + size]


@inline
def multiply_tile(
    left: np.ndarray, strides: tuple[int, int], shape: tuple[int, int], first: int, right: np.ndarray, zero: Vector
) -> tuple[Vector, ...]:
    """Six rows of `left @ right` from `first`. Past the last row, that one is repeated."""
    (row_stride, inner_stride), (rows, inner) = strides, shape
    last = min(TILE_ROWS, rows - first) - 1
    at1, at2, at3 = min(1, last) * row_stride, min(2, last) * row_stride, min(3, last) * row_stride
    at4, at5 = min(4, last) * row_stride, last * row_stride
    sum0 = sum1 = sum2 = sum3 = sum4 = sum5 = zero
    for k in range(inner):
        at = first * row_stride + k * inner_stride
        row = load(right, k * lanes_of(zero), zero)
        sum0 = multiply_add(splat_at(left, at, zero), row, sum0)
        sum1 = multiply_add(splat_at(left, at + at1, zero), row, sum1)
        sum2 = multiply_add(splat_at(left, at + at2, zero), row, sum2)
        sum3 = multiply_add(splat_at(left, at + at3, zero), row, sum3)
        sum4 = multiply_add(splat_at(left, at + at4, zero), row, sum4)
        sum5 = multiply_add(splat_at(left, at + at5, zero), row, sum5)
    return sum0, sum1, sum2, sum3, sum4, sum5


@inline
def multiply_panel(
    left: np.ndarray,
    strides: tuple[int, int],
    shape: tuple[int, int],
    right: np.ndarray,
    out: np.ndarray,
    accumulate: bool,
    zero: Vector,
) -> None:
    """Sets `out` to `left @ right`, or adds that to it. All are flat; `strides` and `shape` describe `left`."""
    for first in range(0, shape[0], TILE_ROWS):
        sums = multiply_tile(left, strides, shape, first, right, zero)
        for i in range(TILE_ROWS):
            if first + i < shape[0]:
                at = (first + i) * lanes_of(zero)
                store(out, at, sums[i] + load(out, at, zero) if accumulate else sums[i])
