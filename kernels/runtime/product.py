"""A single-threaded float32 matrix product for use inside Numba kernels, on operands that fit in cache.

The right operand and the result are panels, `PANEL` columns wide. The left operand is broadcast one number at a time,
so any strides will do and a transpose is free. Six rows of a panel fill twelve registers.
"""

import numpy as np

from .jit import inline
from .simd import LANES, fma, load, splat, splat_at, store

PANEL = 2 * LANES
TILE_ROWS = 6


@inline
def aligned_zeros(size: int) -> np.ndarray:
    """Starts on a cache line, so that no vector straddles two."""
    memory = np.zeros(size + 16, np.float32)
    skip = (-np.int64(memory.ctypes.data) % 64) // 4
    return memory[skip : skip + size]


@inline
def multiply_panel(
    left: np.ndarray,
    strides: tuple[int, int],
    shape: tuple[int, int],
    right: np.ndarray,
    out: np.ndarray,
    accumulate: bool,
) -> None:
    """Sets `out` to `left @ right`, or adds that to it. All are flat; `strides` and `shape` describe `left`."""
    (row_stride, inner_stride), (rows, inner) = strides, shape
    for first in range(0, rows, TILE_ROWS):
        # A short last tile repeats its last row, and drops the repeats.
        last = min(TILE_ROWS, rows - first) - 1
        at1, at2, at3 = min(1, last) * row_stride, min(2, last) * row_stride, min(3, last) * row_stride
        at4, at5 = min(4, last) * row_stride, last * row_stride
        sum0 = sum1 = sum2 = sum3 = sum4 = sum5 = splat(np.float32(0), PANEL)
        for k in range(inner):
            at = first * row_stride + k * inner_stride
            row = load(right, k * PANEL, PANEL)
            sum0 = fma(splat_at(left, at, PANEL), row, sum0)
            sum1 = fma(splat_at(left, at + at1, PANEL), row, sum1)
            sum2 = fma(splat_at(left, at + at2, PANEL), row, sum2)
            sum3 = fma(splat_at(left, at + at3, PANEL), row, sum3)
            sum4 = fma(splat_at(left, at + at4, PANEL), row, sum4)
            sum5 = fma(splat_at(left, at + at5, PANEL), row, sum5)
        sums = (sum0, sum1, sum2, sum3, sum4, sum5)
        for i in range(TILE_ROWS):
            if i <= last:
                at = (first + i) * PANEL
                store(out, at, sums[i] + load(out, at, PANEL) if accumulate else sums[i])
