"""The search among few or narrow centres: every distance in float64, with the points in the vector lanes."""

import numpy as np

from ..runtime import simd
from ..runtime.jit import inline, kernel
from .quantize import WIDTH, transpose

STRIP = 2 * simd.LANES
PREPARING = 400_000
"""What it costs to start a rounded search, in this one's terms."""


def suits(count: int, clusters: int, dims: int) -> bool:
    """Whether this costs less than rounding the points and settling their candidates would, with its fixed costs."""
    return clusters * (dims + 3) <= 450 + 6 * dims + (PREPARING // (count + STRIP) if count > STRIP // 4 else 0)


@inline
def _measure(columns: np.ndarray, centers: np.ndarray, book: int, squares: np.ndarray) -> None:
    _, clusters, dims = centers.shape
    for center in range(0, clusters, 2):  # One at a time, each sum would wait for its last step.
        at, next_at = (book * clusters + center) * dims, (book * clusters + min(center + 1, clusters - 1)) * dims
        sums = next_sums = simd.splat(0.0, STRIP)
        for dim in range(dims):
            values = simd.load(columns, dim * STRIP, STRIP)
            steps = values - simd.splat_at(centers, at + dim, STRIP)
            sums = simd.fma(steps, steps, sums)
            steps = values - simd.splat_at(centers, next_at + dim, STRIP)
            next_sums = simd.fma(steps, steps, next_sums)
        simd.store(squares, center * STRIP, sums)
        simd.store(squares, (center + 1) * STRIP, next_sums)


@inline
def _least(squares: np.ndarray, clusters: int) -> tuple[simd.Vector, simd.Vector]:
    least, least_at, number = simd.splat(np.inf, STRIP), simd.splat(0.0, STRIP), 0.0
    for center in range(clusters):
        sums = simd.load(squares, center * STRIP, STRIP)
        least, least_at = simd.minimum(sums, least), simd.where_less(sums, least, simd.splat(number, STRIP), least_at)
        number += 1
    return least, least_at


@kernel
def search_few(
    points: np.ndarray, books: np.ndarray, indices: np.ndarray, distances: np.ndarray, start: int, stop: int
) -> bool:
    """Returns whether all was finite."""
    (_, clusters, dims), k = books.shape, indices.shape[2]
    centers, all_finite = np.empty(books.shape), True
    for at in range(books.size):
        simd.put(centers, at, simd.at(books, at))
        all_finite &= abs(simd.at(books, at)) < np.inf
    narrow, columns = np.empty((dims + 3) * WIDTH, np.float32), np.empty(dims * STRIP)
    squares, lengths, numbers = np.empty((clusters + 1) * STRIP), np.empty(STRIP, np.float32), np.empty(STRIP, np.int32)
    poisons = simd.splat(np.float32(0), STRIP)

    for row in range(start, stop, STRIP):
        for i in range(0, STRIP, 8):
            transpose(points, row + i, narrow, i)
        for dim in range(dims):
            simd.store(columns, dim * STRIP, simd.convert(simd.load(narrow, dim * WIDTH, STRIP), np.float64))
        for book in range(len(books)):
            _measure(columns, centers, book, squares)
            slot = (book * len(points) + row) * k
            for rank in range(k):
                least, least_at = _least(squares, clusters)
                roots = simd.convert(simd.sqrt(least), np.float32)
                poisons += roots - roots
                simd.store(lengths, 0, roots)
                simd.store(numbers, 0, simd.convert(least_at, np.int32))
                for i in range(min(STRIP, stop - row)):
                    simd.put(squares, simd.at(numbers, i) * STRIP + i, np.inf)
                    simd.put(indices, slot + i * k + rank, simd.at(numbers, i))
                    if distances.size:
                        simd.put(distances, slot + i * k + rank, simd.at(lengths, i))
    return all_finite and simd.total(poisons) == 0
