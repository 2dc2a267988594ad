"""The first centres, for each kind of `init`."""

from collections.abc import Callable

import numpy as np
from sklearn.cluster import kmeans_plusplus

from ...kernels.runtime.arrays import Array, require_finite, to_host
from .frame import Frame, Rows

_DEFAULT_SAMPLE = 3072  # as in scikit-learn, or three rows a cluster if that is more


def first_centers(
    init: str | Callable[..., Array] | Array,
    n_clusters: int,
    init_size: int | None,
    random: np.random.RandomState,
    frame: Frame,
    rows: Rows,
) -> Array:
    """In the frame's coordinates. `rows` are in scattered order, so any run of them is a sample."""
    # A centre among rows of little weight would be wasted, and would stay there, so weighted rows get k-means++.
    if isinstance(init, str) and init == "random" and frame.weights is None:
        first = random.randint(len(rows.x) - n_clusters + 1)
        return rows.x[first : first + n_clusters]
    size = max(init_size or max(3 * n_clusters, _DEFAULT_SAMPLE), n_clusters)
    sample: Array = slice(size)
    if frame.weights is not None and size < len(rows.x):
        chances = to_host(rows.weights)
        sample = frame.xp.asarray(random.choice(len(chances), size, replace=False, p=chances / chances.sum()))
    if isinstance(init, str):
        x, weights = to_host(rows.x[sample]), to_host(rows.weights[sample])
        centers, _ = kmeans_plusplus(x, n_clusters, sample_weight=weights / weights.max(), random_state=random)
        return frame.xp.asarray(centers)
    if callable(init):
        init = init(frame.outward(rows.x[sample]), n_clusters, random_state=random)
    centers, shape = to_host(init, "init").astype(np.float64), (n_clusters, rows.x.shape[1])
    if centers.shape != shape:
        raise ValueError(f"init has shape {centers.shape}, but n_clusters and the features of X make {shape}")
    require_finite(centers, "init")
    return frame.inward(centers)
