"""The distances from every point to every centre, in float32.

Squaring differences cancels nothing, so unlike a product it needs no float64. Centres lie in the vector lanes, a
panel at a time, and meet four points at once. A thread owns some points.
"""

import numpy as np

from ..runtime import simd
from ..runtime.jit import inline, kernel
from ..runtime.product import PANEL
from ..runtime.threads import parallel_for

TILE_ROWS = 4
BLOCK_ROWS = 64
TERMS_PER_GRAIN = 2**22
SMALLEST_REACH = 2.0**-30
"""Among centres that are all nearer to zero, squares that matter could underflow."""


def all_distances(points: np.ndarray, centers: np.ndarray) -> np.ndarray | None:
    """For float32 in C order. None if a value is not finite, or if the squares leave the range of float32."""
    if abs(centers).max() < SMALLEST_REACH:
        return None
    panels = centers.take(np.arange(len(centers) + -len(centers) % PANEL), axis=0, mode="clip")
    panels = panels.reshape(-1, PANEL, centers.shape[1]).swapaxes(1, 2).copy()
    distances = np.empty((len(points), len(centers)), np.float32)
    grain = TILE_ROWS * (1 + TERMS_PER_GRAIN // (TILE_ROWS * panels.size))
    finite = parallel_for(len(points), lambda i, j: _measure(points[i:j], panels, distances[i:j]), grain)
    return distances if all(finite) else None


@inline
def _add_square(points: np.ndarray, at: int, centers: simd.Vector, sums: simd.Vector) -> simd.Vector:
    step = simd.splat_at(points, at, PANEL) - centers
    return simd.fma(step, step, sums)


@inline
def _tile(points: np.ndarray, row: int, panels: np.ndarray, panel: int) -> tuple[simd.Vector, ...]:
    """A short last tile repeats its last point."""
    last, dims = len(points) - 1, points.shape[1]
    a = b = c = d = simd.splat(np.float32(0), PANEL)
    for dim in range(dims):
        centers = simd.load(panels, (panel * dims + dim) * PANEL, PANEL)
        a = _add_square(points, row * dims + dim, centers, a)
        b = _add_square(points, min(row + 1, last) * dims + dim, centers, b)
        c = _add_square(points, min(row + 2, last) * dims + dim, centers, c)
        d = _add_square(points, min(row + 3, last) * dims + dim, centers, d)
    return simd.sqrt(a), simd.sqrt(b), simd.sqrt(c), simd.sqrt(d)


@kernel
def _measure(points: np.ndarray, panels: np.ndarray, distances: np.ndarray) -> bool:
    """Returns whether all were finite."""
    count, clusters = distances.shape
    spare, total = np.empty(PANEL, np.float32), simd.splat(np.float32(0), PANEL)
    for block in range(0, count, BLOCK_ROWS):
        for panel in range(len(panels)):
            columns = min(PANEL, clusters - panel * PANEL)
            for row in range(block, min(block + BLOCK_ROWS, count), TILE_ROWS):
                tile = _tile(points, row, panels, panel)
                total += (tile[0] + tile[1]) + (tile[2] + tile[3])
                for i in range(min(TILE_ROWS, count - row)):
                    at = (row + i) * clusters + panel * PANEL
                    if columns == PANEL:
                        simd.store(distances, at, tile[i])
                        continue
                    simd.store(spare, 0, tile[i])
                    for column in range(columns):
                        simd.put(distances, at + column, simd.at(spare, column))
    return bool(simd.total(total) < np.inf)
