"""Rounds centres and blocks of points to 16-bit integers, in the layouts that the CPU search reads."""

import numpy as np

from ..runtime import simd
from ..runtime.jit import inline, kernel, part

TILE = 6
"""Centres scored at once."""
WIDTH = simd.LANES * (4 if simd.AVX512 else 2)
"""Points scored at once: with TILE, three quarters of the registers hold scores."""
OVERHANG = 8 - TILE
"""Room after the last tile, which is also read as a vector of eight."""
LENGTH = 30_000
"""The longest rounded vector. A product and half a squared norm, each about LENGTH^2 at most, add up within int32."""


@inline
def _rounded(values: simd.Vector) -> simd.Vector:
    return simd.convert(simd.rint(values), np.int32)


@inline
def _with_rounding(squares: simd.Vector, values: simd.Vector) -> simd.Vector:
    errors = values - simd.rint(values)
    return simd.fma(errors, errors, squares)


@inline
def _offsets(books: np.ndarray, center: int, origin: np.ndarray, dim: int) -> simd.Vector:
    """Eight values of the origin less a centre."""
    return simd.convert(simd.load(origin, dim, 8) - simd.load(books, center * len(origin) + dim, 8), np.float64)


def pack_centers(books: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray, float, float]:
    """Returns the centres' mean, which becomes the origin; the negated centres as pairs of int16, laid out
    [book][tile][pair][centre]; half their squared norms in units of (radius^2 / LENGTH); the farthest that rounding
    moved one; and the radius that holds them.
    """
    book_count, clusters, dims = books.shape
    tiles, pair_count = (clusters + TILE - 1) // TILE, (dims + 1) // 2
    # Made here, since each kind of array that a kernel makes adds to the time that it takes to compile.
    room = np.zeros(book_count * tiles * pair_count * TILE + OVERHANG, np.int32)
    pairs, joined = room[:-OVERHANG].reshape(book_count, tiles, pair_count, TILE), np.zeros(pair_count, np.int32)
    origin, half_norms = np.empty(dims, np.float32), np.zeros((book_count, tiles * TILE))
    moved, radius = _pack_centers(books, origin, pairs, half_norms, np.zeros(dims), joined, joined.view(np.int16))
    return origin, pairs, half_norms, moved, radius


@kernel
def _pack_centers(
    books: np.ndarray,
    origin: np.ndarray,
    pairs: np.ndarray,
    half_norms: np.ndarray,
    sums: np.ndarray,
    joined: np.ndarray,
    halves: np.ndarray,
) -> tuple[float, float]:
    """`joined` and `halves` are the same room for one rounded centre."""
    book_count, clusters, dims = books.shape
    whole, pair_count = dims - dims % 8, len(joined)
    for book in range(book_count):
        for center in range(clusters):
            for dim in range(dims):
                sums[dim] += books[book, center, dim]
    for dim in range(dims):
        origin[dim] = sums[dim] / (book_count * clusters)

    longest = 0.0
    for book in range(book_count):
        for center in range(clusters):
            squares = simd.splat(0.0, 8)
            for dim in range(0, whole, 8):
                steps = _offsets(books, book * clusters + center, origin, dim)
                squares = simd.fma(steps, steps, squares)
            norm = simd.total(squares)
            for dim in range(whole, dims):
                norm += np.float64(books[book, center, dim] - origin[dim]) ** 2
            half_norms[book, center] = norm / 2
            longest = max(longest, norm) if norm < np.inf else np.inf
    radius = np.sqrt(longest)
    scale = LENGTH / radius if radius > 0 else 0.0

    most_moved = 0.0
    for book in range(book_count):
        for center in range(clusters):
            moved = simd.splat(0.0, 8)
            for dim in range(0, whole, 8):
                steps = _offsets(books, book * clusters + center, origin, dim) * simd.splat(scale, 8)
                moved = _with_rounding(moved, steps)
                simd.store(halves, dim, simd.convert(_rounded(steps), np.int16))
            for dim in range(whole, dims):
                halves[dim] = np.int16(np.rint((origin[dim] - books[book, center, dim]) * scale))
            most_moved = max(most_moved, simd.total(moved) + (dims - whole) / 4)
            tile, column = divmod(np.uint64(center), np.uint64(TILE))
            for pair in range(pair_count):
                pairs[book, tile, pair, column] = joined[pair]
            half_norms[book, center] *= scale * scale / LENGTH
    return np.sqrt(most_moved), radius


@inline
def transpose(points: np.ndarray, first: int, columns: np.ndarray, at: int) -> None:
    """Eight points from `first` become columns, from position `at` in rows of WIDTH. The last point fills any gap."""
    last, dims = len(points) - 1, points.shape[1]
    if (first + 8) * dims + 3 > points.size:  # Four values at a time would reach past the last point.
        for value in range(8 * dims):  # As nested loops, which LLVM unrolls, this takes seconds to compile.
            dim, i = value >> 3, value & 7
            simd.put(columns, at + dim * WIDTH + i, simd.at(points, min(first + i, last) * dims + dim))
        return
    for dim in range(0, dims, 4):
        a, b, c, d = simd.load_columns(points, first * dims + dim, dims)
        simd.store(columns, at + dim * WIDTH, a)
        simd.store(columns, at + (dim + 1) * WIDTH, b)
        simd.store(columns, at + (dim + 2) * WIDTH, c)
        simd.store(columns, at + (dim + 3) * WIDTH, d)


@part
def pack_points(
    points: np.ndarray,
    first: int,
    rows: int,
    origin: np.ndarray,
    radius: float,
    norms: np.ndarray,
    columns: np.ndarray,
    block: np.ndarray,
) -> tuple[float, float]:
    """Fills `block`, [strip][pair][point], and `norms`, which are not finite for points that cannot be rounded.
    `columns` is room for the points as floats, [strip][dimension][point], with the dimensions padded to fours.

    Returns the factor that turns the centres' half norms into scores, and the farthest that rounding moved a point.
    """
    dims, pair_count = points.shape[1], block.shape[1]
    strips, strip_size = (rows + WIDTH - 1) // WIDTH, len(columns) // len(block)
    unit = np.float32(1 / max(radius, 1e-33) if radius else 1)  # keeps the squares in range at any scale
    zeros, longest = simd.splat(np.float32(0), WIDTH), simd.splat(np.float32(0.25), WIDTH)
    for strip in range(strips):
        for i in range(0, WIDTH, 8):
            transpose(points, first + strip * WIDTH + i, columns, strip * strip_size + i)
        sums = zeros
        for dim in range(dims):
            at = strip * strip_size + dim * WIDTH
            steps = (simd.load(columns, at, WIDTH) - simd.splat_at(origin, dim, WIDTH)) * simd.splat(unit, WIDTH)
            simd.store(columns, at, steps)
            sums = simd.fma(steps, steps, sums)
        simd.store(norms, strip * WIDTH, sums)
        longest = simd.maximum(sums + (sums - sums), longest)  # an infinity turns into NaN, which is passed over

    scale = np.float32(LENGTH / np.sqrt(simd.largest(longest)))
    scales, low_half, shift = (
        simd.splat(scale, WIDTH),
        simd.splat(np.int32(0xFFFF), WIDTH),
        simd.splat(np.int32(1 << 16), WIDTH),
    )
    most_moved = zeros
    for strip in range(strips):
        moved = zeros
        for pair in range(pair_count):
            # An odd width's last value is repeated, and meets a zero in the centres.
            even = simd.load(columns, strip * strip_size + 2 * pair * WIDTH, WIDTH) * scales
            odd = simd.load(columns, strip * strip_size + min(2 * pair + 1, dims - 1) * WIDTH, WIDTH) * scales
            moved = _with_rounding(_with_rounding(moved, even), odd)
            simd.store(block, (strip * pair_count + pair) * WIDTH, _rounded(even) & low_half | _rounded(odd) * shift)
        most_moved = simd.maximum(moved, most_moved)
    return np.float64(scale) * unit * radius, np.sqrt(simd.largest(most_moved))
