"""Counts each tile's contour in one vectorised pass, and then looks only into the tiles that hold a wanted pixel."""

import numpy as np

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


@kernel
def pick(image: np.ndarray, ends: np.ndarray, points: np.ndarray) -> None:
    height, width = image.shape
    across, tile = (width + TILE - 1) // TILE, 0
    for point in range(len(points)):
        rank = (2 * point + 1) * ends[-1] // (2 * len(points))
        while ends[tile] <= rank:
            tile += 1
        rank -= ends[tile - 1] if tile else 0
        for pixel in range(TILE * TILE):
            y, x = tile // across * TILE + pixel // TILE, tile % across * TILE + pixel % TILE
            if y < height and x < width:
                rank -= np.int64(_at(image, y, x))
                if rank < 0:
                    points[point, 0], points[point, 1] = x, y
                    break
