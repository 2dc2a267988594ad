"""Products with components that stay in cache. They lie in the vector lanes, so no sum crosses lanes.

A thread owns some rows, and centres a block of them at a time. A product is summed in the order of the dimensions.
"""

import numpy as np

from ..runtime import simd
from ..runtime.jit import inline, kernel, read_only
from ..runtime.product import PANEL, TILE_ROWS, aligned_zeros, multiply_tile
from ..runtime.threads import parallel_for

MOST_SIDE = 512
BLOCK_VALUES = 2**11
LEAST_BLOCK_ROWS = 8 * TILE_ROWS
PRODUCTS_PER_GRAIN = 2**22


def suits(components: np.ndarray) -> bool:
    """A few long components would leave most lanes empty."""
    count, dims = components.shape
    return 0 < count <= MOST_SIDE and 0 < dims <= min(MOST_SIDE, 16 * count)


def project(x: np.ndarray, origin: np.ndarray, components: np.ndarray, result: np.ndarray) -> bool:
    """Fills `result` with (x - origin) @ components.T, in the type of those three. Returns whether it is finite.

    An empty `origin` stands for zeros.
    """
    count, dims = components.shape
    grain = TILE_ROWS * (16 + PRODUCTS_PER_GRAIN // (TILE_ROWS * (dims + 8) * (count + PANEL // 2)))
    x = read_only(x)
    return all(parallel_for(len(x), lambda i, j: _project(x, origin, components, result, i, j), grain))


@inline
def _fill(
    block: np.ndarray, shape: tuple[int, int], panel: np.ndarray, out: np.ndarray, pitch: int, zero: simd.Vector
) -> None:
    for first in range(0, shape[0], TILE_ROWS):
        sums = multiply_tile(block, (shape[1], 1), shape, first, panel, zero)
        for i in range(TILE_ROWS):
            simd.store(out, (first + i) * pitch, sums[i])


@kernel
def _project(
    x: np.ndarray, origin: np.ndarray, components: np.ndarray, result: np.ndarray, start: int, stop: int
) -> bool:
    count, dims = components.shape
    wide, narrow = simd.zero_registers(x, 2), simd.zero_registers(x, 1)
    lanes, half = simd.lanes_of(wide), simd.lanes_of(narrow)
    last = (count - 1) // lanes * lanes
    last_lanes = half if count - last <= half else lanes
    panels = aligned_zeros((last + last_lanes) * dims, x.dtype)
    for component in range(count):
        first = component // lanes * lanes
        width = last_lanes if first == last else lanes
        for dim in range(dims):
            simd.put(panels, first * dims + dim * width + component - first, components[component, dim])

    block_rows = min(stop - start, max(LEAST_BLOCK_ROWS, BLOCK_VALUES // max(dims, count) // TILE_ROWS * TILE_ROWS))
    origins, centred = np.empty(block_rows * len(origin), x.dtype), np.empty(block_rows * len(origin), x.dtype)
    for row in range(block_rows):
        for dim in range(len(origin)):
            simd.put(origins, row * dims + dim, origin[dim])
    out, flat, overflowed = aligned_zeros((block_rows + TILE_ROWS) * count + lanes, x.dtype), x.reshape(-1), False
    for row in range(start, stop, block_rows):
        rows, block = min(block_rows, stop - row), flat[row * dims :]
        if len(origin):
            for at in range(rows * dims):
                simd.put(centred, at, simd.at(block, at) - simd.at(origins, at))
            block = centred
        # The last panel goes first, since it spills into the next row.
        if last_lanes == half:
            _fill(block, (rows, dims), panels[last * dims :], out[last:], count, narrow)
        for first in range(last if last_lanes == lanes else last - lanes, -1, -lanes):
            _fill(block, (rows, dims), panels[first * dims :], out[first:], count, wide)
        for at in range(rows * count):
            simd.put(result, row * count + at, simd.at(out, at))
            overflowed |= not abs(simd.at(out, at)) < np.inf
    return not overflowed
