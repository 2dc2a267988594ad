"""Labels without a labeller: patches from the training pages, each with the cluster of its SIFT descriptor."""

from .classes import surrogate_classes
from .root_sift import fit_pca, root_sift, whiten_by_pca
from .sampling import Sample, random_rows, sample_pages

__all__ = ["Sample", "fit_pca", "random_rows", "root_sift", "sample_pages", "surrogate_classes", "whiten_by_pca"]
