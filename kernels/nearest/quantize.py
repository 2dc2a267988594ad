"""Rounds centres and blocks of points to 16-bit integers, in the layouts that the CPU search reads."""

import numpy as np

from ..runtime import simd
from ..runtime.jit import kernel

TILE = 6
"""Centres scored at once."""
WIDTH = simd.LANES * (4 if simd.AVX512 else 2)
"""Points scored at once: with TILE, three quarters of the registers hold scores."""
BLOCK = 256
"""Points that share a scale."""
LENGTH = 30_000
"""The longest rounded vector. A product and half a squared norm, each about LENGTH^2 at most, add up within int32."""
LANES = simd.LANES


@kernel
def pack_centers(books: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray, float]:
    """Returns the centres' mean, which becomes the origin; the negated centres as pairs of int16, laid out
    [book][tile][pair][centre]; half their squared norms in units of (radius^2 / LENGTH); and the radius that holds them.
    """
    book_count, clusters, dims = books.shape
    rows = books.reshape(-1, dims)
    sums = np.zeros(dims)
    for row in range(len(rows)):
        for dim in range(dims):
            sums[dim] += rows[row, dim]
    origin = (sums / len(rows)).astype(np.float32)

    tiles, pair_count = (clusters + TILE - 1) // TILE, (dims + 1) // 2
    half_norms = np.zeros((book_count, tiles * TILE))
    for book in range(book_count):
        for center in range(clusters):
            norm = 0.0
            for dim in range(dims):
                norm += np.float64(books[book, center, dim] - origin[dim]) ** 2
            half_norms[book, center] = norm / 2
    radius = np.sqrt(2 * half_norms.max()) + 0 * sums.sum()  # the second term carries any NaN through
    scale = LENGTH / radius if radius > 0 else 0.0

    halves = np.zeros((book_count, tiles, pair_count, 2 * TILE), np.int16)
    for book in range(book_count):
        for center in range(clusters):
            tile, column = center // TILE, 2 * (center % TILE)
            for dim in range(dims):
                value = np.rint((origin[dim] - books[book, center, dim]) * scale)
                halves[book, tile, dim >> 1, column + (dim & 1)] = np.int16(value)
    return origin, halves.view(np.int32), half_norms * (scale * scale / LENGTH), radius


@kernel
def pack_points(
    points: np.ndarray,
    first: int,
    rows: int,
    origin: np.ndarray,
    radius: float,
    norms: np.ndarray,
    rounded: np.ndarray,
    block: np.ndarray,
) -> tuple[float, float]:
    """Fills `block`, [strip][pair][point], and `norms`, which are not finite for points that cannot be rounded.

    Returns the factor that turns the centres' half norms into scores, and the most that a score can be off.
    """
    dims = points.shape[1]
    whole = dims - dims % LANES
    unit = np.float32(1 / max(radius, 1e-33) if radius else 1)  # keeps the squares in range at any scale
    longest = np.float32(0.5)
    for i in range(rows):
        sums = simd.splat(np.float32(0), LANES)
        for dim in range(0, whole, LANES):
            step = simd.load(points, (first + i) * dims + dim, LANES) - simd.load(origin, dim, LANES)
            step *= simd.splat(unit, LANES)
            sums = simd.fma(step, step, sums)
        norm = simd.total(sums)
        for dim in range(whole, dims):
            norm += ((points[first + i, dim] - origin[dim]) * unit) ** 2
        norms[i] = np.sqrt(norm)
        if norm < np.inf:
            longest = max(longest, norms[i])

    scale = np.float32(LENGTH / longest * unit)
    for i in range(rows):
        for dim in range(0, whole, LANES):
            step = simd.load(points, (first + i) * dims + dim, LANES) - simd.load(origin, dim, LANES)
            integers = simd.convert(simd.rint(step * simd.splat(scale, LANES)), np.int32)
            simd.store(rounded, i * rounded.shape[1] + dim, simd.convert(integers, np.int16))
        for dim in range(whole, dims):
            rounded[i, dim] = np.int16(np.rint((points[first + i, dim] - origin[dim]) * scale))
    pairs = rounded.view(np.int32)
    for i in range(rows):
        for pair in range(block.shape[1]):
            block[i // WIDTH, pair, i % WIDTH] = pairs[i, pair]

    # Each vector is off by at most half a unit a dimension; the rest covers float32 arithmetic on the way.
    return np.float64(scale) * radius, 1.02 * LENGTH * np.sqrt(dims) + dims + 1024
