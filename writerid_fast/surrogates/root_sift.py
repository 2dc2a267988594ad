"""Prepares SIFT descriptors for clustering or encoding."""

from typing import NamedTuple

import numpy as np

from .. import kernels
from ..kernels.runtime.arrays import Array, namespace, to_host

_NULL_VARIANCE_SHARE = 1e-5  # Below it, a direction holds only float32's rounding.


def root_sift(descriptors: Array) -> Array:
    """The Hellinger map (Arandjelović and Zisserman 2012). L1 and then the root is the root and then L2."""
    return kernels.power_normalize(descriptors, power=0.5)


class Pca(NamedTuple):
    """The components are rows, divided by their standard deviations."""

    mean: Array
    components: Array

    def transform(self, x: Array) -> Array:
        """A row has the same bits in any batch."""
        return kernels.project(x - self.mean, self.components)


def fit_pca(x: Array, dimensions: int) -> Pca:
    """The rows' leading principal components, on the host. Directions that never vary are dropped."""
    mean = x.mean(axis=0, dtype=np.float64).astype(np.float32)
    centred = x - mean
    variances, directions = np.linalg.eigh(to_host(centred.T @ centred).astype(np.float64) / len(x))
    leading = np.flatnonzero(variances > _NULL_VARIANCE_SHARE * variances[-1])[::-1][:dimensions]
    if not len(leading):
        raise ValueError(f"all {len(x)} sampled keypoints look the same, so there is nothing to learn from")
    return Pca(to_host(mean), (directions[:, leading] / np.sqrt(variances[leading])).T.astype(np.float32, order="C"))


def whiten_by_pca(x: Array, dimensions: int) -> Array:
    """The rows' own leading principal components, each of unit variance."""
    mean, components = map(namespace(x).asarray, fit_pca(x, dimensions))
    return (x - mean) @ components.T
