"""A fitted PCA whitening, apart from its estimator so that encoding a page needs no scikit-learn."""

from .. import kernels
from ..kernels.project import project_centred
from ..kernels.runtime.arrays import Array, Caller


def whiten(vectors: Array, mean: Array, components: Array) -> Array:
    """Centres the rows, projects them on the scaled components and gives them unit length."""
    with Caller(vectors) as caller:
        # Centring comes before rounding, which would lose float64 data far from the origin.
        vectors = caller.take(vectors, "vectors", ndim=2, dtype=mean.dtype)
        mean = caller.take(mean, "mean", ndim=1, dtype=mean.dtype)
        if vectors.shape[1] != len(mean):
            raise ValueError(f"vectors have {vectors.shape[1]} columns, but the whitening was fitted on {len(mean)}")
        return caller.give(kernels.power_normalize(project_centred(vectors, mean, components), power=1.0))


class Projection:
    """`whiten` with its fitted arrays, in the shape of a `SoftWhitening`."""

    def __init__(self, mean: Array, components: Array) -> None:
        self.mean, self.components, self.dimensions = mean, components, len(components)

    def transform(self, vectors: Array) -> Array:
        return whiten(vectors, self.mean, self.components)
