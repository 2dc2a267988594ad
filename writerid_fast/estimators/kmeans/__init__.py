"""Incremental mini-batch k-means on the CPU or a GPU."""

from .estimator import MiniBatchKMeans

__all__ = ["MiniBatchKMeans"]
