"""Counts each tile's contour in one vectorised pass, and then looks only into the tiles that hold a wanted pixel."""

import numpy as np

from ..runtime import simd
from ..runtime.jit import inline, kernel
from ..runtime.threads import parallel_for
from . import TILE

_BANDS_PER_GRAIN = 32


def count_tiles(image: np.ndarray, counts: np.ndarray) -> None:
    parallel_for(len(counts), lambda first, last: _count_bands(image, counts, first, last), _BANDS_PER_GRAIN)


@inline
def _on_contour(pixel: int, left: int, right: int, above: int, below: int) -> np.uint8:
    """Paper is a set top bit."""
    return np.uint8((left | right | above | below) & ~pixel) >> 7


@inline
def _at(image: np.ndarray, y: int, x: int) -> np.uint8:
    height, width = image.shape
    beside = image[y, max(x - 1, 0)], image[y, min(x + 1, width - 1)]
    return _on_contour(image[y, x], beside[0], beside[1], image[max(y - 1, 0), x], image[min(y + 1, height - 1), x])


@kernel
def _count_bands(image: np.ndarray, counts: np.ndarray, first: int, last: int) -> None:
    height, width = image.shape
    columns = np.empty(width, np.uint8)
    inner = columns[1:]
    for band in range(first, last if width else first):
        columns[:] = 0
        for y in range(band * TILE, min((band + 1) * TILE, height)):
            left, row, right = image[y], image[y, 1:], image[y, 2:]
            above, below = image[max(y - 1, 0), 1:], image[min(y + 1, height - 1), 1:]
            for x in range(width - 2):
                inner[x] += _on_contour(row[x], left[x], right[x], above[x], below[x])
            for x in range(0, width, max(width - 1, 1)):
                columns[x] += _at(image, y, x)
        for tile in range(counts.shape[1]):
            counts[band, tile] = columns[tile * TILE : (tile + 1) * TILE].sum()


@inline
def _mark_tile(image: np.ndarray, top: int, left: int, marks: np.ndarray) -> None:
    """The top bit of a mark says whether its pixel is on the contour."""
    height, width = image.shape
    if 0 < top < height - TILE and 0 < left < width - TILE:
        for row in range(TILE):
            at = (top + row) * width + left
            beside = simd.load(image, at - 1, TILE) | simd.load(image, at + 1, TILE)
            around = beside | simd.load(image, at - width, TILE) | simd.load(image, at + width, TILE)
            simd.store(marks, row * TILE, around & (simd.splat(np.uint8(255), TILE) - simd.load(image, at, TILE)))
    else:
        for pixel in range(TILE * TILE):
            y, x = top + pixel // TILE, left + pixel % TILE
            marks[pixel] = _at(image, y, x) << 7 if y < height and x < width else 0


@kernel
def pick(image: np.ndarray, ends: np.ndarray, points: np.ndarray) -> None:
    across, marks = (image.shape[1] + TILE - 1) // TILE, np.empty(TILE * TILE, np.uint8)
    tile, top, left, pixel, passed = -1, 0, 0, 0, 0
    for point in range(len(points)):
        rank = (2 * point + 1) * ends[-1] // (2 * len(points))
        if tile < 0 or ends[tile] <= rank:
            tile += 1
            while ends[tile] <= rank:
                tile += 1
            top, left, pixel, passed = tile // across * TILE, tile % across * TILE, 0, ends[tile - 1] if tile else 0
            _mark_tile(image, top, left, marks)
        while passed <= rank:
            passed += marks[np.uint64(pixel)] >> 7
            pixel += 1
        points[point, 0], points[point, 1] = left + (pixel - 1) % TILE, top + (pixel - 1) // TILE
