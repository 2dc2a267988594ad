"""Whitening that shrinks the strongest directions and keeps all others, where PCA would drop them."""

from collections.abc import Callable

import numpy as np

from .. import kernels
from ..kernels.runtime.arrays import Array, namespace, require_finite, to_host
from .pca import rough_directions


class SoftWhitening:
    """x -> c - (c @ components.T) @ components with c = x - mean, at unit length.

    A component is a principal direction whose squared length is the share to take out of it.
    """

    def __init__(self, mean: Array, components: Array) -> None:
        self.mean, self.components, self.dimensions = mean, components, len(mean)
        self._columns = namespace(components).ascontiguousarray(components.T)

    def transform(self, vectors: Array) -> Array:
        """Float32 unit rows, each with the same bits in any batch. Rows of zeros stay zero."""
        if vectors.shape[1:] != self.mean.shape:
            raise ValueError(f"vectors must have shape (n, {len(self.mean)}), not {vectors.shape}")
        centred = (vectors - self.mean) * vectors.any(axis=1, keepdims=True)
        if len(self.components):
            centred -= kernels.project(kernels.project(centred, self.components), self._columns)
        return kernels.power_normalize(centred, power=1.0)


def fit_soft_whitening(
    vectors: Array, epsilon: float, max_directions: int | None = None, *, changes: np.ndarray | None = None
) -> SoftWhitening:
    """Shrinks each of the leading directions by sqrt(epsilon / (variance + epsilon)).

    `changes` are differences between vectors that ought to be equal. Their mean outer product joins the covariance.
    """
    if not epsilon > 0:
        raise ValueError(f"epsilon must be positive, not {epsilon}")
    vectors = checked_vectors(vectors)
    if not vectors.size:
        raise ValueError(f"vectors must not be empty, but their shape is {vectors.shape}")
    mean = vectors.mean(axis=0, dtype=np.float64).astype(np.float32)
    parts = [vectors - mean] if changes is None else [vectors - mean, changes]
    spread = np.concatenate([part / max(1, len(part)) ** 0.5 for part in parts])
    return SoftWhitening(
        mean, shrinking_components(spread, lambda variances: epsilon / (variances + epsilon), max_directions)
    )


def shrinking_components(
    spread: np.ndarray, kept_share: Callable[[np.ndarray], np.ndarray], max_directions: int | None
) -> np.ndarray:
    """Components that leave `kept_share(eigenvalues)` of the leading eigenvalues of `spread.T @ spread`."""
    directions, lengths = rough_directions(spread, max_directions)
    taken = 1 - np.sqrt(kept_share(lengths**2))
    return directions[taken > 0] * np.sqrt(taken[taken > 0], dtype=np.float32)[:, None]


def checked_vectors(vectors: Array) -> np.ndarray:
    """Page vectors as finite float32 rows on the host."""
    vectors = to_host(vectors, "vectors")
    if vectors.ndim != 2 or vectors.dtype.kind not in "biuf":
        raise ValueError(f"vectors must be numbers of shape (pages, width), not {vectors.dtype} of {vectors.shape}")
    vectors = vectors.astype(np.float32, copy=False)
    require_finite(vectors, "vectors")
    return vectors
