"""Rows against fitted centres, for data in float32 or float64."""

import numpy as np

from ...kernels.cluster import sum_of_squares
from ...kernels.nearest import cpu_all
from ...kernels.nearest.wide import search_floats
from ...kernels.runtime.arrays import Array, namespace, require_finite, uses_cuda

_VALUES_PER_BLOCK = {"cpu": 2**16, "cuda": 2**24}
_FEWEST_BLOCK_ROWS = 256
_LEAST_SHARE_KEPT = 1e-8
"""Of |x|². A smaller squared distance has lost half its digits in the product, and is measured directly."""


def labels_and_inertia(x: Array, centers: Array, weights: Array | None = None) -> tuple[Array, float]:
    indices, distances = search_floats(x, centers, 1)
    return indices.ravel(), sum_of_squares(distances, weights)


def all_distances(x: Array, centers: Array) -> Array:
    is_plain = x.dtype == centers.dtype == np.float32 and not uses_cuda(x)
    distances = cpu_all.all_distances(x, centers) if is_plain else None
    return _distances_in_float64(x, centers) if distances is None else distances


def _distances_in_float64(x: Array, centers: Array) -> Array:
    """By a product about the centres' median, a block of rows at a time."""
    require_finite(x, "X")
    xp = namespace(x)
    origin = xp.median(centers, axis=0).astype(np.float64)
    centers, distances = centers - origin, xp.empty((len(x), len(centers)), x.dtype)
    # Two more columns let one product give |x|² - 2 x·c + |c|².
    right = xp.column_stack([-2 * centers, xp.ones(len(centers)), (centers**2).sum(axis=1)]).T
    size = max(_FEWEST_BLOCK_ROWS, _VALUES_PER_BLOCK["cuda" if uses_cuda(x) else "cpu"] // max(right.shape))
    left = xp.ones((min(size, len(x)), len(right)))
    for first in range(0, len(x), size):
        block = x[first : first + size]
        rows = xp.subtract(block, origin, out=left[: len(block), :-2])
        left[: len(block), -2] = xp.einsum("ij,ij->i", rows, rows)
        squared = left[: len(block)] @ right
        cancelled = squared < _LEAST_SHARE_KEPT * left[: len(block), -2:-1]
        if cancelled.any():
            row, center = cancelled.nonzero()
            squared[row, center] = ((rows[row] - centers[center]) ** 2).sum(axis=1)
        xp.sqrt(squared, out=distances[first : first + size])
    return distances
