"""The bookkeeping of incremental k-means: running sums of clusters, and the moves of rows between them.

`sums` is int64, (clusters, width + 1): each cluster's weighted sum of rows, then its total weight, or mass. Integer
sums are the same in any order, and taking a row out undoes adding it exactly. For them to fit, rows lie in [-1, 1]
and the float64 weights add up to `TOTAL_WEIGHT`. These steps serve the estimator: they check nothing, and only
those that return a Python number wait for the device. Rows and centres are float32, labels int64 and masses
float64, all in C order. On the CPU, rows and centres may be float64 instead, and then so are the sums.
"""

import numpy as np
from numpy.typing import DTypeLike

from ..runtime.arrays import Array, backend, namespace, to_host

TOTAL_WEIGHT = {"float32": 2.0**61, "float64": 2.0**52}
"""By the type of the rows. Weights are whole numbers, so that masses are exact in either kind of sums."""


def origin_and_reach(x: Array, step: int) -> tuple[Array, float]:
    """The float64 mean of `x[::step]`, and a bound on any value's distance from it, which is finite only if `x` is."""
    return backend(x, __name__).origin_and_reach(x, step)


def stepped_order(like: Array, count: int, first: int, step: int) -> Array:
    """(first + i * step) % count for each i under `count`, on the device of `like`."""
    order = namespace(like).empty(count, np.int64)
    backend(like, __name__).step_through(first, step, order)
    return order


def scaled_rows(x: Array, rows: Array, origin: Array, scale: float, dtype: DTypeLike = np.float32) -> Array:
    """(x[rows] - origin) * scale, rounded to `dtype` last. `x` may be float64."""
    scaled = namespace(x).empty((len(rows), x.shape[1]), dtype)
    backend(x, __name__).scale_rows(x, rows, origin, scale, scaled)
    return scaled


def sum_of_squares(x: Array, weights: Array | None) -> float:
    """The weighted sum of the rows' squared norms, in float64. No `weights` means 1 for every row."""
    return backend(x, __name__).sum_of_squares(x, weights)


def empty_sums(centers: Array) -> Array:
    dtype = np.int64 if centers.dtype == np.float32 else np.float64
    return namespace(centers).zeros((len(centers), centers.shape[1] + 1), dtype)


def explained_squares(sums: Array) -> float:
    """The part of `sum_of_squares` that the clusters' means account for: the rest is the inertia."""
    squares = namespace(sums).empty(len(sums), np.float64)
    backend(sums, __name__).explain_squares(sums, squares)
    return float(to_host(squares).sum())


def add_rows(x: Array, weights: Array, labels: Array, sums: Array) -> None:
    """Adds each row to the sums of its cluster."""
    backend(x, __name__).add_rows(x, weights, labels, sums)


def update_means(sums: Array, centers: Array, masses: Array) -> None:
    """Writes each cluster's mean and mass. An empty cluster keeps its centre."""
    backend(sums, __name__).update_means(sums, centers, masses)


def follow_means(sums: Array, momentum: float, centers: Array, masses: Array, leads: Array, targets: Array) -> None:
    """`update_means`, then lead = momentum * (lead + the centre's step) and target = centre + lead."""
    backend(sums, __name__).follow_means(sums, np.float32(momentum), centers, masses, leads, targets)


def reassign(
    x: Array, weights: Array, labels: Array, indices: Array, distances: Array, masses: Array, sums: Array
) -> None:
    """Moves each row to the cheaper of its two nearest clusters, updating `labels` and `sums`.

    By Hartigan's rule, a row of weight w at distance d from a cluster of mass m costs d² m / (m + w) to add and
    saves d² m / (m - w) when taken out. An empty cluster is no second choice: being free, it would draw rows from
    far apart at once.
    """
    backend(x, __name__).reassign(x, weights, labels, indices, distances, masses, sums)


def bisect(x: Array, weights: Array, labels: Array, centers: Array) -> tuple[Array, Array]:
    """Cuts each cluster through its centre. Returns each row's half, and the sums of the far halves.

    The far half, 2 * label + 1, is the side of the cluster's farthest row. The near half is 2 * label.
    """
    halves, far_sums = namespace(x).empty_like(labels), empty_sums(centers)
    backend(x, __name__).bisect(x, weights, labels, centers, halves, far_sums)
    return halves, far_sums


def split_gains(sums: Array, far_sums: Array) -> Array:
    """By how much each cluster's cut lowers the inertia: d² m n / (m + n) for halves of masses m and n, d apart."""
    gains = namespace(sums).empty(len(sums), np.float64)
    backend(sums, __name__).split_gains(sums, far_sums, gains)
    return gains


def regroup(halves: Array, sums: Array, far_sums: Array, destinations: Array) -> tuple[Array, Array]:
    """The labels and sums once each half h has gone to the cluster `destinations[h]`."""
    xp = namespace(sums)
    labels, new_sums = xp.empty_like(halves), xp.zeros_like(sums)
    backend(sums, __name__).regroup(halves, sums, far_sums, destinations, labels, new_sums)
    return labels, new_sums
