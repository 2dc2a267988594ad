"""Distances in float64, which decide every label on the CPU, and the search for a few points."""

from typing import Any

import numpy as np

from ..runtime import simd
from ..runtime.jit import inline, kernel, part

Best = tuple[float, float, Any, Any]
"""The least two squared distances so far, and their centres."""


@inline
def squared_distance(points: np.ndarray, row: int, books: np.ndarray, center: int) -> float:
    """`center` counts through all the books."""
    dims = points.shape[1]
    whole, total = dims & ~7, 0.0
    if whole:
        sums = simd.splat(0.0, 8)
        for dim in range(0, whole, 8):
            step = simd.convert(simd.load(points, row * dims + dim, 8), np.float64)
            step -= simd.convert(simd.load(books, center * dims + dim, 8), np.float64)
            sums = simd.fma(step, step, sums)
        total = simd.total(sums)
    for dim in range(whole, dims):
        rest = np.float64(simd.at(points, row * dims + dim)) - simd.at(books, center * dims + dim)
        total += rest * rest
    return total


@part
def _roughly(points: np.ndarray, row: int, books: np.ndarray, center: int) -> np.float32:
    """The squared distance in float32."""
    dims = points.shape[1]
    sums = others = simd.splat(np.float32(0), 8)
    for dim in range(0, dims & ~7, 8):
        step = simd.load(points, row * dims + dim, 8) - simd.load(books, center * dims + dim, 8)
        sums, others = others, simd.fma(step, step, sums)
    total = simd.total(sums + others)
    for dim in range(dims & ~7, dims):
        rest = simd.at(points, row * dims + dim) - simd.at(books, center * dims + dim)
        total += rest * rest
    return total


@inline
def offer(best: Best, squared: float, center: int) -> Best:
    first, second, first_at, second_at = best
    if squared < first or (squared == first and center < first_at):
        return squared, first, center, first_at
    if squared < second or (squared == second and center < second_at):
        return first, squared, first_at, center
    return best


@inline
def among_all(points: np.ndarray, row: int, books: np.ndarray, book: int) -> Best:
    """Measures the centres that float32 cannot rule out. The first distance is NaN if any was not finite."""
    _, clusters, dims = books.shape
    best, reach, poison = (np.inf, np.inf, np.int64(0), np.int64(0)), np.inf, 0.0
    for center in range(clusters):
        if reach < _roughly(points, row, books, book * clusters + center) < np.inf:
            continue
        squared = squared_distance(points, row, books, book * clusters + center)
        best, poison = offer(best, squared, center), poison + squared
        reach = best[1] * (1 + (dims + 8) * 2.0**-23) + dims * 2.0**-148
    return (best[0] if poison < np.inf else np.nan), best[1], best[2], best[3]


@inline
def write(best: Best, slot: int, indices: np.ndarray, distances: np.ndarray) -> bool:
    """`slot` counts the points of all books. Returns whether the distances are finite in float32."""
    k, all_finite = indices.shape[2], True
    # An array that is last used in one arm of a branch would have its references counted, atomically, at each call.
    for rank in range(k):
        distance = np.float32(np.sqrt(best[1] if rank else best[0]))
        all_finite &= bool(distance < np.inf)
        simd.put(indices, slot * k + rank, best[3] if rank else best[2])
        if distances.size:
            simd.put(distances, slot * k + rank, distance)
    return all_finite


@kernel
def search_directly(
    points: np.ndarray, books: np.ndarray, indices: np.ndarray, distances: np.ndarray, start: int, stop: int
) -> bool:
    """Returns whether all was finite."""
    all_finite = True
    for book in range(len(books)):
        for row in range(start, stop):
            all_finite &= write(among_all(points, row, books, book), book * len(points) + row, indices, distances)
    return all_finite
