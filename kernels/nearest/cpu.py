"""The nearest one or two centres of each point, in each of several codebooks, exactly.

Points and centres are rounded to 16-bit integers, which multiply twice as fast as floats, and give each squared
distance within a known error. A thread owns a block of points, transposed so that they lie in the vector lanes, and
streams the centres past them six at a time. Each lane keeps its best few keys: a score with, in its low bits, the
number of the centre or of the group of six. Only those within the error of the best are then measured, in float64.

With very few points or centres that preparation costs more than it saves, so `cpu_exact` or `cpu_few` searches.
"""

from functools import partial

import numpy as np

from ..runtime import simd
from ..runtime.jit import inline, kernel, part, read_only
from ..runtime.threads import parallel_for
from . import cpu_few
from .cpu_exact import among_all, offer, search_directly, squared_distance, write
from .quantize import LENGTH, OVERHANG, TILE, WIDTH, pack_centers, pack_points

KEEP = 4
FAR = np.int32(2**31 - 1)
MOST_POINTS_SEARCHED_DIRECTLY = 6
PRODUCTS_PER_GRAIN = 2**23
CHUNK_BYTES = 2**17
"""Centres are streamed in pieces that stay in the second-level cache while the block's points pass."""
MOST_BLOCK_ROWS = 256
BLOCK_VALUES = 2**15
_UNWANTED = np.empty((0, 0, 0), np.float32)


def search(points: np.ndarray, books: np.ndarray, indices: np.ndarray, distances: np.ndarray | None) -> bool:
    """Fills `indices` and `distances`, (books, points, k). Returns whether any input was not finite."""
    problem = (points, books, indices, _UNWANTED if distances is None else distances)
    (count, dims), clusters = points.shape, books.shape[1]
    if cpu_few.suits(count, clusters, dims):
        work, values = cpu_few.search_few, books.size + 8 * dims + 256
        grain = cpu_few.STRIP * (1 + PRODUCTS_PER_GRAIN // (4 * cpu_few.STRIP * values))
    elif count <= MOST_POINTS_SEARCHED_DIRECTLY:
        work, grain = search_directly, 1 + PRODUCTS_PER_GRAIN // (16 * books.size)
    else:
        return not _search_rounded(*problem)
    if count <= grain:  # For a small call, sharing out would be much of its time.
        return not work(*problem, 0, count)
    return not all(parallel_for(count, partial(work, *problem), grain))


def _search_rounded(points: np.ndarray, books: np.ndarray, indices: np.ndarray, distances: np.ndarray) -> bool:
    """Returns whether all was finite."""
    (count, dims), clusters, books = points.shape, books.shape[1], read_only(books)
    packed = pack_centers(books)
    if not packed[-1] < np.inf:
        indices.fill(0)
        return False
    # Groups save comparisons, and each that is a candidate must be scored again: that pays for many narrow centres.
    group = TILE if clusters > (32 + 1.5 * dims) * (indices.shape[2] + bool(distances.size)) else 1
    rows = min(MOST_BLOCK_ROWS, WIDTH * -(-min(count, BLOCK_VALUES // dims + 1) // WIDTH))
    work = partial(_search, read_only(points), books, indices, distances, *packed, group, rows)
    grain = rows * max(1, PRODUCTS_PER_GRAIN // (rows * (books.size + 64 * dims + 1024)))
    return all(parallel_for(count, work, grain))


@kernel
def _search(
    points: np.ndarray,
    books: np.ndarray,
    indices: np.ndarray,
    distances: np.ndarray,
    origin: np.ndarray,
    pairs: np.ndarray,
    half_norms: np.ndarray,
    centers_moved: float,
    radius: float,
    group: int,
    block_rows: int,
    start: int,
    stop: int,
) -> bool:
    """Returns whether all was finite. The points of a block share a scale."""
    book_count, tiles, pair_count, _ = pairs.shape
    block = np.empty((block_rows // WIDTH, pair_count, WIDTH), np.int32)
    columns = np.empty(block_rows * ((points.shape[1] + 3) & ~3), np.float32)
    norms = np.empty(block_rows, np.float32)
    starts = np.empty(tiles * TILE + OVERHANG, np.int32)
    keys = np.empty((block_rows // WIDTH, KEEP, WIDTH), np.int32)
    mask = 1
    while mask < tiles * TILE // group:
        mask = 2 * mask + 1
    chunk = max(1, CHUNK_BYTES // (4 * TILE * pair_count))

    all_finite = True
    for first in range(start, stop, block_rows):
        rows = min(block_rows, stop - first)
        scale, points_moved = pack_points(points, first, rows, origin, radius, norms, columns, block)
        # The most that a score can be off; the last terms cover float32 arithmetic on the way.
        error = 1.02 * LENGTH * (points_moved + centers_moved) + points.shape[1] + 1024
        margin = 2 * (int(error) + mask + 2)
        for book in range(book_count):
            for center in range(tiles * TILE):
                starts[center] = np.int32(half_norms[book, center] * scale)
            for center in range(books.shape[1], tiles * TILE):
                starts[center] = FAR
            for at in range(0, keys.size, WIDTH):
                simd.store(keys, at, simd.splat(FAR, WIDTH))
            for tile in range(0, tiles, chunk):
                for strip in range((rows + WIDTH - 1) // WIDTH):
                    _scan(block, strip, pairs, book, tile, min(tiles, tile + chunk), starts, group, mask, keys)
            all_finite &= _settle(
                points,
                first,
                rows,
                books,
                book,
                (block, pairs, starts),
                norms,
                keys,
                group,
                mask,
                margin,
                indices,
                distances,
            )
    return all_finite


@inline
def _keep(keys: np.ndarray, at: int, scores: simd.Vector, number: int, mask: int) -> None:
    key = scores & simd.splat(np.int32(~mask), WIDTH) | simd.splat(np.int32(number), WIDTH)
    for rank in range(KEEP):
        held = simd.load(keys, at + rank * WIDTH, WIDTH)
        simd.store(keys, at + rank * WIDTH, simd.minimum(held, key))
        key = simd.maximum(held, key)


@part
def _scan(
    block: np.ndarray,
    strip: int,
    pairs: np.ndarray,
    book: int,
    first_tile: int,
    end_tile: int,
    starts: np.ndarray,
    group: int,
    mask: int,
    keys: np.ndarray,
) -> None:
    """Scores |c|^2 / 2 - x.c of one strip of points against some tiles of centres, into the strip's keys."""
    _, tiles, pair_count, _ = pairs.shape
    strip_at, keys_at = strip * pair_count * WIDTH, strip * KEEP * WIDTH
    for tile in range(first_tile, end_tile):
        center, tile_at = tile * TILE, (book * tiles + tile) * pair_count * TILE
        s0, s1 = simd.splat_at(starts, center, WIDTH), simd.splat_at(starts, center + 1, WIDTH)
        s2, s3 = simd.splat_at(starts, center + 2, WIDTH), simd.splat_at(starts, center + 3, WIDTH)
        s4, s5 = simd.splat_at(starts, center + 4, WIDTH), simd.splat_at(starts, center + 5, WIDTH)
        for pair in range(pair_count):
            x, at = simd.load(block, strip_at + pair * WIDTH, WIDTH), tile_at + pair * TILE
            s0 += simd.dot_pairs(x, simd.splat_at(pairs, at, WIDTH))
            s1 += simd.dot_pairs(x, simd.splat_at(pairs, at + 1, WIDTH))
            s2 += simd.dot_pairs(x, simd.splat_at(pairs, at + 2, WIDTH))
            s3 += simd.dot_pairs(x, simd.splat_at(pairs, at + 3, WIDTH))
            s4 += simd.dot_pairs(x, simd.splat_at(pairs, at + 4, WIDTH))
            s5 += simd.dot_pairs(x, simd.splat_at(pairs, at + 5, WIDTH))
        if group == TILE:
            least = simd.minimum(simd.minimum(simd.minimum(s0, s1), simd.minimum(s2, s3)), simd.minimum(s4, s5))
            _keep(keys, keys_at, least, tile, mask)
        else:
            _keep(keys, keys_at, s0, center, mask)
            _keep(keys, keys_at, s1, center + 1, mask)
            _keep(keys, keys_at, s2, center + 2, mask)
            _keep(keys, keys_at, s3, center + 3, mask)
            _keep(keys, keys_at, s4, center + 4, mask)
            _keep(keys, keys_at, s5, center + 5, mask)


@part
def _within_reach(
    block: np.ndarray, i: int, pairs: np.ndarray, book: int, tile: int, starts: np.ndarray, reach: int
) -> int:
    """Scores a tile again for point `i` alone. Bit j is set if its centre j is a candidate."""
    _, tiles, pair_count, _ = pairs.shape
    point_at, tile_at = (i & -WIDTH) * pair_count + (i & (WIDTH - 1)), (book * tiles + tile) * pair_count * TILE
    scores = simd.load(starts, tile * TILE, 8)
    for pair in range(pair_count):
        x = simd.splat_at(block, point_at + pair * WIDTH, 8)
        scores += simd.dot_pairs(x, simd.load(pairs, tile_at + pair * TILE, 8))
    beyond = simd.unequal_lanes(simd.minimum(scores, simd.splat(np.int32(min(reach, int(FAR) - 1)), 8)), scores)
    return ~np.int64(beyond) & (2**TILE - 1)


@part
def _settle(
    points: np.ndarray,
    first: int,
    rows: int,
    books: np.ndarray,
    book: int,
    rounded: tuple[np.ndarray, np.ndarray, np.ndarray],
    norms: np.ndarray,
    keys: np.ndarray,
    group: int,
    mask: int,
    margin: int,
    indices: np.ndarray,
    distances: np.ndarray,
) -> bool:
    """Measures each point's candidates and writes the best. Returns whether all distances were finite."""
    (block, pairs, starts), clusters, k = rounded, books.shape[1], indices.shape[2]
    candidates, all_finite = np.empty(KEEP * TILE, np.int64), True
    for i in range(rows):
        row, keys_at = first + i, (i & -WIDTH) * KEEP + (i & (WIDTH - 1))
        slot, reach = book * len(points) + row, simd.at(keys, keys_at + (k - 1) * WIDTH) + margin
        if simd.at(keys, keys_at + (KEEP - 1) * WIDTH) <= reach or not simd.at(norms, i) < np.inf:
            all_finite &= write(among_all(points, row, books, book), slot, indices, distances)
            continue
        count = 0
        for rank in range(KEEP - 1):
            key = simd.at(keys, keys_at + rank * WIDTH)
            if key > reach:
                break
            near = 1 if group == 1 else _within_reach(block, i, pairs, book, key & mask, starts, reach)
            while near:
                simd.put(candidates, count, (key & mask) * group + simd.trailing_zeros(near))
                count, near = count + 1, near & (near - 1)

        center = simd.at(candidates, 0)
        if count == 1 and not distances.size:
            simd.put(indices, slot, center)
            continue
        best = (squared_distance(points, row, books, book * clusters + center), np.inf, center, center)
        for rank in range(1, count):
            center = simd.at(candidates, rank)
            best = offer(best, squared_distance(points, row, books, book * clusters + center), center)
        all_finite &= write(best, slot, indices, distances)
    return all_finite
