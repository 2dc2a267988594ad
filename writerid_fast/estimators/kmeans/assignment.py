"""Rows against fitted centres, for data in float32 or float64."""

import numpy as np

from ... import kernels
from ...kernels.cluster import scaled_rows, sum_of_squares
from ...kernels.nearest import cpu_all
from ...kernels.runtime.arrays import Array, namespace, require_finite, uses_cuda
from .frame import unit_scale

_VALUES_PER_BLOCK = {"cpu": 2**16, "cuda": 2**24}
_FEWEST_BLOCK_ROWS = 256


def labels_and_inertia(x: Array, centers: Array, weights: Array | None = None) -> tuple[Array, float]:
    x, centers, scale = _in_float32(x, centers)
    indices, distances = kernels.nearest(x, centers, k=1)
    return indices.ravel(), sum_of_squares(distances, weights) / scale / scale


def unambiguous_labels(x: Array, centers: Array, max_ratio: float) -> Array:
    x, centers, _ = _in_float32(x, centers)
    return kernels.ratio_filter(x, centers, max_ratio)


def all_distances(x: Array, centers: Array) -> Array:
    is_plain = x.dtype == centers.dtype == np.float32 and not uses_cuda(x)
    distances = cpu_all.all_distances(x, centers) if is_plain else None
    return _distances_in_float64(x, centers) if distances is None else distances


def _distances_in_float64(x: Array, centers: Array) -> Array:
    """By a product about the centres' mean, a block of rows at a time."""
    require_finite(x, "X")
    xp = namespace(x)
    origin = centers.mean(axis=0, dtype=np.float64)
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
        xp.sqrt(xp.abs(squared, out=squared), out=distances[first : first + size])  # rounding can leave it under 0
    return distances


def _in_float32(x: Array, centers: Array) -> tuple[Array, Array, float]:
    """Centres and scales float64 data before rounding it, which would lose what is far out, huge or tiny."""
    if x.dtype == centers.dtype == np.float32:
        return x, centers, 1.0
    origin, scale = centers.mean(axis=0, dtype=np.float64), unit_scale(float(abs(centers).max()))
    rows = scaled_rows(x, namespace(x).arange(len(x)), origin, scale)
    return rows, ((centers - origin) * scale).astype(np.float32), scale
