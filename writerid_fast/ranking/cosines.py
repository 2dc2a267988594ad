"""The products of all pairs of rows, in bounded memory."""

from collections.abc import Iterator

import numpy as np

_TILE_SIDE = 1024
_BLOCK_SCORES = 1 << 25
_KEPT_SCORES = 1 << 27


def cosine_blocks(rows: np.ndarray) -> Iterator[tuple[int, np.ndarray]]:
    """Yields `first` and `rows[first : first + some] @ rows.T`, block by block. The next block overwrites the last.

    The product is symmetric, so tiles are kept for their mirror images, which halves the work up to 23,000 rows.
    """
    side = int(np.clip(_BLOCK_SCORES // max(1, len(rows)), 1, _TILE_SIDE))
    starts = range(0, len(rows), side)
    mirrored: dict[tuple[int, int], np.ndarray] = {}
    buffer = np.empty((min(side, len(rows)), len(rows)), rows.dtype)
    for first in starts:
        some = rows[first : first + side]
        block = buffer[: len(some)]
        for other in starts:
            others, tile = rows[other : other + side], block[:, other : other + side]
            if (first, other) in mirrored:
                tile[...] = mirrored.pop((first, other)).T
                continue
            np.matmul(some, others.T, out=tile)
            if other > first and len(mirrored) * side**2 < _KEPT_SCORES:
                mirrored[other, first] = _copy_for_transposing(tile)
        yield first, block


def _copy_for_transposing(tile: np.ndarray) -> np.ndarray:
    """Rows a power of two apart would fall into one set of the cache when they are read by columns."""
    copy = np.empty((len(tile), tile.shape[1] + 16), tile.dtype)[:, : tile.shape[1]]
    copy[...] = tile
    return copy
