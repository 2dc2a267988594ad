"""Rows against fitted centres, for data in float32 or float64."""

import numpy as np

from .. import kernels
from ..kernels.cluster import scaled_rows
from ..kernels.runtime.arrays import Array, namespace, require_finite
from .frame import unit_scale

_VALUES_PER_BLOCK = 2**24


def labels_and_inertia(x: Array, centers: Array, weights: Array | None = None) -> tuple[Array, float]:
    x, centers, scale = _in_float32(x, centers)
    indices, distances = kernels.nearest(x, centers, k=1)
    squared = namespace(x).square(distances.ravel().astype(np.float64) / scale)
    return indices.ravel(), float((squared if weights is None else squared * weights).sum())


def unambiguous_labels(x: Array, centers: Array, max_ratio: float) -> Array:
    x, centers, _ = _in_float32(x, centers)
    return kernels.ratio_filter(x, centers, max_ratio)


def all_distances(x: Array, centers: Array) -> Array:
    """Computed in float64 about the centres' mean, a block of rows at a time."""
    require_finite(x, "X")
    xp = namespace(x)
    origin = centers.mean(axis=0, dtype=np.float64)
    centers, distances = centers - origin, xp.empty((len(x), len(centers)), x.dtype)
    size = 1 + _VALUES_PER_BLOCK // max(centers.shape)
    for first in range(0, len(x), size):
        rows = x[first : first + size] - origin
        squared = (rows**2).sum(axis=1)[:, None] - 2 * rows @ centers.T + (centers**2).sum(axis=1)
        distances[first : first + size] = xp.sqrt(squared.clip(0))
    return distances


def _in_float32(x: Array, centers: Array) -> tuple[Array, Array, float]:
    """Centres and scales float64 data before rounding it, which would lose what is far out, huge or tiny."""
    if x.dtype == centers.dtype == np.float32:
        return x, centers, 1.0
    origin, scale = centers.mean(axis=0, dtype=np.float64), unit_scale(float(abs(centers).max()))
    rows, _ = scaled_rows(x, namespace(x).arange(len(x)), origin, scale)
    return rows, ((centers - origin) * scale).astype(np.float32), scale
