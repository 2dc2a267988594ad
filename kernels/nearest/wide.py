"""The search for float64 data, whose offset or outliers would be lost in float32.

Rounding moves a point by a share of its distance from the origin. That is harmless unless the point is much nearer to
its centre than to the origin, and such points are searched again with that centre as the origin.
"""

import math

import numpy as np

from ..runtime.arrays import Array, namespace, to_host
from .search import refuse, search_with_flag

MOST_REACH = 32
"""In distances to the nearest centre, which then stay good to about 4e-6."""
_USUAL_SCALES = 2.0**30


def search_floats(x: Array, centers: Array, k: int) -> tuple[Array, Array]:
    """Indices and distances (n, k) for float matrices in C order. The distances are float64 if either is."""
    if x.itemsize > 4 or centers.itemsize > 4:
        return _search_wide(x, centers, k)
    indices, distances, not_finite = search_with_flag(x, centers, k)
    if not_finite:
        refuse(x=x, centers=centers)
    return indices, distances


def search(x: Array, centers: Array, k: int) -> tuple[Array, Array]:
    """As `search_floats`, for finite arrays of one type. In float32 it does not wait for a GPU."""
    return _search_wide(x, centers, k) if x.itemsize > 4 else search_with_flag(x, centers, k)[:2]


def narrowed(x: Array, centers: Array) -> tuple[Array, Array]:
    """Both in float32, with their differences kept: float64 data that lie far out are first moved to the origin."""
    if x.itemsize == centers.itemsize == 4:
        return x, centers
    xp, rows = namespace(x), centers.reshape(-1, x.shape[1])
    with np.errstate(over="ignore", invalid="ignore"):
        origin = xp.median(rows, axis=0).astype(np.float64)
        if abs(origin).max() > MOST_REACH * xp.median(abs(rows - origin).max(axis=1)):
            x, centers = x - origin, centers - origin
        return x.astype(np.float32, copy=False), centers.astype(np.float32, copy=False)


def _search_wide(x: Array, centers: Array, k: int) -> tuple[Array, Array]:
    xp = namespace(x)
    scale = unit_scale(float(abs(centers).max()))
    scale = 1.0 if 1 / _USUAL_SCALES < scale < _USUAL_SCALES else scale
    with np.errstate(over="ignore", invalid="ignore"):  # what overflows is refused, as an infinity
        rounded, rounded_centers = (
            xp.multiply(each, np.float64(scale), out=xp.empty(each.shape, np.float32)) for each in (x, centers)
        )
    indices, distances, not_finite = search_with_flag(rounded, rounded_centers, k)
    if not_finite:
        refuse(x=x, centers=centers)
    reaches = xp.linalg.norm(rounded_centers.astype(np.float64), axis=1)
    coarse = xp.flatnonzero(reaches[indices[:, 0]] > MOST_REACH * distances[:, 0])
    distances = distances.astype(np.float64) / scale
    if len(coarse):
        coarse = coarse[indices[coarse, 0].argsort()]
        labels, firsts = np.unique(to_host(indices[coarse, 0]), return_index=True)
        for label, rows in zip(labels, xp.split(coarse, firsts[1:].tolist()), strict=True):
            origin = centers[label].astype(np.float64)
            indices[rows], distances[rows] = _search_wide(x[rows] - origin, centers - origin, k)
    return indices, distances


def unit_scale(reach: float) -> float:
    """The power of two, exact to multiply by, that brings `reach` just under 1."""
    return 2.0 ** -math.frexp(reach)[1]
