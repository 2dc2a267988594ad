"""Clusters descriptors into the classes that the network learns to tell apart."""

from .. import kernels
from ..kernels.runtime.arrays import Array
from ..kernels.runtime.devices import Device
from ..recipes import Recipe
from .sampling import random_rows


def surrogate_classes(descriptors: Array, recipe: Recipe, seed: int, device: Device) -> Array:
    """Each descriptor's cluster, or -1 where it lies on the border between two (equation 1 of the paper)."""
    from ..estimators.kmeans import MiniBatchKMeans  # It brings scikit-learn, which loads while the pages are sampled.

    kmeans = MiniBatchKMeans(recipe.n_classes, random_state=seed, device=str(device))
    kmeans.fit(random_rows(descriptors, recipe.n_samples, seed))
    return kernels.ratio_filter(descriptors, kmeans.cluster_centers_, recipe.max_ratio)
