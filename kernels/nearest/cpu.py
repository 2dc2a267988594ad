"""The nearest one or two centres of each point, in each of several codebooks, exactly.

Points and centres are rounded to 16-bit integers, which multiply twice as fast as floats, and give each squared
distance within a known error. A thread owns a block of points, transposed so that they lie in the vector lanes, and
streams the centres past them six at a time. Each lane keeps its best few keys: a score with, in its low bits, the
number of the centre or of the group of six. Only those within the error of the best are then measured, in float64.
"""

import numpy as np

from ..runtime import simd
from ..runtime.jit import inline, kernel
from ..runtime.threads import parallel_for
from .quantize import BLOCK, TILE, WIDTH, pack_centers, pack_points

KEEP = 4
FAR = np.int32(2**31 - 1)
MOST_CENTERS_UNGROUPED = 384
PRODUCTS_PER_GRAIN = 2**23
CHUNK_BYTES = 2**17
"""Centres are streamed in pieces that stay in the second-level cache while the block's points pass."""


def search(points: np.ndarray, books: np.ndarray, indices: np.ndarray, distances: np.ndarray | None) -> bool:
    """Fills `indices` and `distances`, (books, points, k). Returns whether any input was not finite."""
    points, books = _read_only(points), _read_only(books)
    packed = pack_centers(books)
    if not np.isfinite(packed[-1]):
        indices.fill(0)
        return True
    _, clusters, dims = books.shape
    # Groups save comparisons and cost measurements, which pays for many narrow centres only.
    group = TILE if clusters > MOST_CENTERS_UNGROUPED * max(1, dims // 32) else 1
    wanted = np.empty((0, 0, 0), np.float32) if distances is None else distances
    not_finite = np.zeros(1, np.bool_)
    parallel_for(
        len(points),
        lambda start, stop: _search(points, start, stop, books, *packed, group, indices, wanted, not_finite),
        grain=BLOCK * max(1, PRODUCTS_PER_GRAIN // (BLOCK * books.size)),
    )
    return bool(not_finite[0])


def _read_only(array: np.ndarray) -> np.ndarray:
    """Numba compiles anew for read-only arrays; making all of them so halves the work."""
    view = array.view()
    view.flags.writeable = False
    return view


@kernel
def _search(
    points: np.ndarray,
    start: int,
    stop: int,
    books: np.ndarray,
    origin: np.ndarray,
    pairs: np.ndarray,
    half_norms: np.ndarray,
    radius: float,
    group: int,
    indices: np.ndarray,
    distances: np.ndarray,
    not_finite: np.ndarray,
) -> None:
    book_count, tiles, pair_count, _ = pairs.shape
    block = np.zeros((BLOCK // WIDTH, pair_count, WIDTH), np.int32)
    rounded = np.zeros((BLOCK, 2 * pair_count + 2 * simd.LANES), np.int16)
    norms = np.empty(BLOCK, np.float32)
    starts = np.empty(tiles * TILE, np.int32)
    keys = np.empty((BLOCK // WIDTH, KEEP, WIDTH), np.int32)
    mask = 1
    while mask < tiles * TILE // group:
        mask = 2 * mask + 1
    chunk = max(1, CHUNK_BYTES // (4 * TILE * pair_count))

    for first in range(start, stop, BLOCK):
        rows = min(BLOCK, stop - first)
        scale, error = pack_points(points, first, rows, origin, radius, norms, rounded, block)
        margin = 2 * (error + mask + 1)
        for book in range(book_count):
            for center in range(tiles * TILE):
                starts[center] = np.int32(half_norms[book, center] * scale)
            starts[books.shape[1] :] = FAR
            keys[:] = FAR
            for tile in range(0, tiles, chunk):
                for strip in range((rows + WIDTH - 1) // WIDTH):
                    _scan(block, strip, pairs, book, tile, min(tiles, tile + chunk), starts, group, mask, keys)
            if not _settle(points, first, rows, books, book, norms, keys, group, mask, margin, indices, distances):
                not_finite[0] = True


@inline
def _keep(keys: np.ndarray, at: int, scores: simd.Vector, number: int, mask: int) -> None:
    key = scores & simd.splat(np.int32(~mask), WIDTH) | simd.splat(np.int32(number), WIDTH)
    for rank in range(KEEP):
        held = simd.load(keys, at + rank * WIDTH, WIDTH)
        simd.store(keys, at + rank * WIDTH, simd.minimum(held, key))
        key = simd.maximum(held, key)


@kernel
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


@inline
def _squared_distance(points: np.ndarray, row: int, books: np.ndarray, center: int) -> float:
    """`center` counts through all the books."""
    dims = points.shape[1]
    whole = dims - dims % 8
    sums = simd.splat(0.0, 8)
    for dim in range(0, whole, 8):
        step = simd.convert(simd.load(points, row * dims + dim, 8), np.float64)
        step -= simd.convert(simd.load(books, center * dims + dim, 8), np.float64)
        sums = simd.fma(step, step, sums)
    total = simd.total(sums)
    for dim in range(whole, dims):
        total += (np.float64(points[row, dim]) - books.flat[center * dims + dim]) ** 2
    return total


@kernel
def _settle(
    points: np.ndarray,
    first: int,
    rows: int,
    books: np.ndarray,
    book: int,
    norms: np.ndarray,
    keys: np.ndarray,
    group: int,
    mask: int,
    margin: float,
    indices: np.ndarray,
    distances: np.ndarray,
) -> bool:
    """Measures each point's candidates and writes the best. Returns whether all distances were finite."""
    clusters, k = books.shape[1], indices.shape[2]
    all_finite = True
    for i in range(rows):
        row, strip, lane = first + i, i // WIDTH, i % WIDTH
        reach = keys[strip, k - 1, lane] + margin
        candidates = k
        while candidates < KEEP and keys[strip, candidates, lane] <= reach:
            candidates += 1
        measure_all = candidates == KEEP or not norms[i] < np.inf
        if candidates == 1 and group == 1 and not distances.size and not measure_all:
            indices[book, row, 0] = keys[strip, 0, lane] & mask
            continue

        best, second, best_at, second_at = np.inf, np.inf, 0, 0
        for rank in range(1 if measure_all else candidates):
            begin = 0 if measure_all else (keys[strip, rank, lane] & mask) * group
            for center in range(begin, clusters if measure_all else min(begin + group, clusters)):
                squared = _squared_distance(points, row, books, book * clusters + center)
                if squared < best or (squared == best and center < best_at):
                    best, second, best_at, second_at = squared, best, center, best_at
                elif squared < second or (squared == second and center < second_at):
                    second, second_at = squared, center
        for rank in range(k):
            distance = np.float32(np.sqrt(second if rank else best))
            if not distance < np.inf:
                all_finite = False
            indices[book, row, rank] = second_at if rank else best_at
            if distances.size:
                distances[book, row, rank] = distance
    return all_finite
