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
    if isinstance(init, str) and init == "random":
        if frame.weights is not None:  # A centre among rows of little weight would be wasted, and would stay there.
            chances = to_host(rows.weights)
            chosen = random.choice(len(chances), n_clusters, replace=False, p=chances / chances.sum())
            return rows.x[frame.xp.asarray(chosen)]
        first = random.randint(len(rows.x) - n_clusters + 1)
        return rows.x[first : first + n_clusters]
    sample = slice(max(init_size or max(3 * n_clusters, _DEFAULT_SAMPLE), n_clusters))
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
