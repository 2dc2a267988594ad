"""The bookkeeping of incremental k-means: running sums of clusters, and the moves of rows between them.

`sums` is int64, (clusters, width + 1): each cluster's weighted sum of rows, then its total weight, or mass. Integer
sums are the same in any order, and taking a row out undoes adding it exactly. For them to fit, rows lie in [-1, 1]
and the float64 weights add up to `TOTAL_WEIGHT`. These steps serve the estimator: they check nothing and never
wait for the device. Rows and centres are float32, labels int64 and masses float64, all in C order.
"""

import numpy as np

from ..runtime.arrays import Array, backend, namespace

TOTAL_WEIGHT = 2.0**61


def scaled_rows(x: Array, rows: Array, origin: Array, scale: float) -> tuple[Array, Array]:
    """(x[rows] - origin) * scale, rounded to float32 last, and each row's squared norm. `x` may be float64."""
    xp = namespace(x)
    scaled, squared_norms = xp.empty((len(rows), x.shape[1]), np.float32), xp.empty(len(rows), np.float64)
    backend(x, __name__).scale_rows(x, rows, origin, scale, scaled, squared_norms)
    return scaled, squared_norms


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
    saves d² m / (m - w) when taken out. A row labelled -1, which is in no cluster yet, joins the nearest.
    An empty cluster is no second choice: being free, it would draw rows from far apart at once.
    """
    backend(x, __name__).reassign(x, weights, labels, indices, distances, masses, sums)


def bisect(x: Array, labels: Array, centers: Array) -> Array:
    """Cuts each cluster through its centre: 2 * label + 1 for rows on the side of its farthest row, else 2 * label."""
    halves = namespace(x).empty_like(labels)
    backend(x, __name__).bisect(x, labels, centers, halves)
    return halves
