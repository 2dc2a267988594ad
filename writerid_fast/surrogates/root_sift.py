"""Prepares SIFT descriptors for clustering or encoding."""

from typing import NamedTuple

import numpy as np

from .. import kernels
from ..estimators.pca import principal_directions
from ..kernels.project import project_centred
from ..kernels.runtime.arrays import Array, namespace, to_host


def root_sift(descriptors: Array) -> Array:
    """The Hellinger map (Arandjelović and Zisserman 2012). L1 and then the root is the root and then L2."""
    return kernels.power_normalize(descriptors, power=0.5)


class Pca(NamedTuple):
    """The components are rows, divided by their standard deviations."""

    mean: Array
    components: Array

    def transform(self, x: Array) -> Array:
        """A row has the same bits in any batch."""
        return project_centred(x, self.mean, self.components)


def fit_pca(x: Array, dimensions: int) -> Pca:
    """The rows' leading principal components, on the host. Directions that never vary are dropped."""
    mean, directions, deviations = map(to_host, principal_directions(namespace(x).ascontiguousarray(x), dimensions))
    if not len(deviations):
        raise ValueError(f"all {len(x)} sampled keypoints look the same, so there is nothing to learn from")
    return Pca(mean.astype(np.float32), (directions / deviations[:, None]).astype(np.float32))


def whiten_by_pca(x: Array, dimensions: int) -> Array:
    """The rows' own leading principal components, each of unit variance."""
    return Pca(*map(namespace(x).asarray, fit_pca(x, dimensions))).transform(x)
