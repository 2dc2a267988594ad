"""Launches max_pool.cu."""

from pathlib import Path

import numpy as np

from ..runtime import cuda
from ..runtime.arrays import Array, namespace
from . import TOLERANCE

SOURCE = Path(__file__).with_name("max_pool.cu")
VECTORS = 4
MOST_DIMS = 2048
"""The solver's vectors must fit in the 64 KB of shared memory that every card has."""


def pool(descriptors: Array, bounds: Array, codebooks: Array, labels: Array, ridge: float, pooled: Array) -> None:
    books, clusters, dims = codebooks.shape
    if dims > MOST_DIMS:
        raise ValueError(f"a GPU max-pools descriptors of up to {MOST_DIMS} columns, not {dims}: use the CPU")
    order = namespace(labels).empty_like(labels)
    pages = (descriptors, np.int64(len(descriptors)), bounds)
    shape = (np.int32(books), np.int32(clusters), np.int32(dims))
    arguments = (*pages, codebooks, *shape, labels, np.float64(ridge), np.float64(TOLERANCE), order, pooled)
    cuda.launch(SOURCE, "max_pool", len(pooled) * books * clusters, cuda.WARP, arguments, VECTORS * dims * 8)
