"""VLAD with generalised max pooling, which evens out the say of frequent and rare descriptors within a cluster."""

import numpy as np

from ..nearest.search import assign, refuse
from ..nearest.wide import narrowed
from ..runtime.arrays import Array, Caller, backend
from ..vlad import checked_offsets

TOLERANCE = 1e-8
"""Of conjugate gradients: the residual's length over the right side's."""


def max_pooled_vlad(descriptors: Array, offsets: Array, codebooks: Array, ridge: float = 1000.0) -> Array:
    """As `vlad`, with (R'R + `ridge` I)^-1 R'1 in place of the sum of each cluster's residuals R.

    `codebooks` is (books, K, D). A page's bits depend on neither its batch nor the thread count.
    """
    if not 0 < ridge < np.inf:
        raise ValueError(f"ridge must be positive and finite, not {ridge!r}")
    with Caller(descriptors) as caller:
        descriptors = caller.take_floats(descriptors, "descriptors", ndim=2)
        codebooks = caller.take_floats(codebooks, "codebooks", ndim=3)
        books, clusters, dims = codebooks.shape
        if not codebooks.size or dims != descriptors.shape[1]:
            raise ValueError(f"codebooks of shape {codebooks.shape} do not suit descriptors of {descriptors.shape}")
        descriptors, codebooks = narrowed(descriptors, codebooks)
        offsets = checked_offsets(offsets, len(descriptors))
        used, bounds = descriptors[: offsets[-1]], caller.xp.asarray(offsets)
        labels, not_finite = assign(used, codebooks)
        if not_finite:
            refuse(descriptors=used, codebooks=codebooks)
        pooled = caller.xp.empty((len(offsets) - 1, books, clusters * dims), np.float32)
        backend(used, __name__).pool(used, bounds, codebooks, labels, float(ridge), pooled)
        return caller.give(pooled)
