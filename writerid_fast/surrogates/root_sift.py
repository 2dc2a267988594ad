"""Prepares SIFT descriptors for clustering."""

import numpy as np

from .. import kernels
from ..kernels.runtime.arrays import Array, namespace, to_host

_NULL_VARIANCE_SHARE = 1e-5  # Below it, a direction holds only float32's rounding.


def root_sift(descriptors: Array) -> Array:
    """The Hellinger map (Arandjelović and Zisserman 2012). L1 and then the root is the root and then L2."""
    return kernels.power_normalize(descriptors, power=0.5)


def whiten_by_pca(x: Array, dimensions: int) -> Array:
    """The rows' leading principal components, each of unit variance. Directions that never vary are dropped."""
    centred = x - x.mean(axis=0, dtype=np.float64).astype(np.float32)
    variances, directions = np.linalg.eigh(to_host(centred.T @ centred).astype(np.float64) / len(x))
    leading = np.flatnonzero(variances > _NULL_VARIANCE_SHARE * variances[-1])[::-1][:dimensions]
    if not len(leading):
        raise ValueError(f"all {len(x)} sampled keypoints look the same, so there is nothing to learn from")
    components = (directions[:, leading] / np.sqrt(variances[leading])).astype(np.float32)
    return centred @ namespace(x).asarray(components)
