"""Whitening that shrinks the strongest directions and keeps all others, where PCA would drop them."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from .. import kernels
from ..kernels.runtime.arrays import Array, namespace, require_finite, to_host


@dataclass(frozen=True, eq=False)
class SoftWhitening:
    """x -> c - (c @ components.T) @ components with c = x - mean, at unit length.

    A component is a principal direction whose squared length is the share to take out of it.
    """

    mean: Array
    components: Array

    def transform(self, vectors: Array) -> Array:
        """Float32 unit rows, each with the same bits in any batch. Rows of zeros stay zero."""
        if vectors.shape[1:] != self.mean.shape:
            raise ValueError(f"vectors must have shape (n, {len(self.mean)}), not {vectors.shape}")
        centred = (vectors - self.mean) * vectors.any(axis=1, keepdims=True)
        if len(self.components):
            centred -= kernels.project(kernels.project(centred, self.components), self.columns)
        return kernels.power_normalize(centred, power=1.0)

    @cached_property
    def columns(self) -> Array:
        return namespace(self.components).ascontiguousarray(self.components.T)


def fit_soft_whitening(
    vectors: Array, epsilon: float, max_directions: int | None = None, *, prior_rows: int = 0
) -> SoftWhitening:
    """Shrinks each of the leading directions by sqrt(epsilon / (variance + epsilon)).

    `prior_rows` rows of zeros count towards the mean and the variances, which makes a fit on few rows timid.
    """
    vectors = to_host(vectors, "vectors").astype(np.float32, copy=False)
    if vectors.ndim != 2 or not vectors.size:
        raise ValueError(f"vectors must have shape (n, width) and not be empty, but their shape is {vectors.shape}")
    require_finite(vectors, "vectors")
    rows = len(vectors) + prior_rows
    mean = (vectors.sum(axis=0, dtype=np.float64) / rows).astype(np.float32)
    return SoftWhitening(mean, shrinking_components((vectors - mean) / rows**0.5, epsilon, max_directions))


def shrinking_components(spread: Array, epsilon: float, max_directions: int | None) -> Array:
    """The components of a `SoftWhitening` for the covariance `spread.T @ spread`, strongest first."""
    if not epsilon > 0:
        raise ValueError(f"epsilon must be positive, not {epsilon}")
    xp = namespace(spread)
    is_wide = len(spread) < spread.shape[1]
    variances, axes = xp.linalg.eigh((spread @ spread.T if is_wide else spread.T @ spread).astype(np.float64))
    kept = xp.flatnonzero(variances > 1e-6 * variances[-1])[::-1][:max_directions]
    variances, axes = variances[kept], axes[:, kept]
    taken = 1 - xp.sqrt(epsilon / (variances + epsilon))
    if is_wide:
        return (axes * xp.sqrt(taken / variances)).T.astype(np.float32) @ spread
    return (axes * xp.sqrt(taken)).T.astype(np.float32, order="C")
