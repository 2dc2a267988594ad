"""Regularised PCA whitening, for few long vectors or many short ones."""

from collections.abc import Iterator
from numbers import Integral, Real
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils import Tags
from sklearn.utils._param_validation import Interval
from sklearn.utils.validation import check_is_fitted

from ..estimator_input import in_kind_of, on_device
from ..kernels.runtime.arrays import Array, namespace, require_finite, to_host
from ..kernels.runtime.devices import Device
from .steps import whiten

_VALUES_PER_BLOCK = 2**23


class Whitening(ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseEstimator):
    """Projects on the principal directions, divides each by sqrt(variance + `epsilon`), and normalises to unit length.

    `components_` holds the directions already divided, largest `explained_variance_` first. Directions in which the
    data do not vary are dropped, so there may be fewer than `n_components`.
    """

    _parameter_constraints: ClassVar[dict[str, Any]] = {
        "n_components": [Interval(Integral, 1, None, closed="left"), None],
        "epsilon": [Interval(Real, 0, None, closed="left")],
        "device": [str, Device],
    }

    def __init__(
        self, n_components: int | None = None, epsilon: float = 1e-3, *, device: str | Device = "auto"
    ) -> None:
        self.n_components = n_components
        self.epsilon = epsilon
        self.device = device

    def fit(self, X: Array, y: None = None) -> Self:
        """Diagonalises the Gram matrix or the covariance, whichever is smaller, in float64."""
        self._validate_params()
        with on_device(self, X, reset=True, min_rows=2) as x:
            require_finite(x, "X")
            mean = x.mean(axis=0, dtype=np.float64)
            variances, components = self._components(x, mean)
            self.mean_ = to_host(mean).astype(x.dtype)
            self.explained_variance_, self.components_ = to_host(variances).astype(x.dtype), to_host(components)
        self.n_components_ = len(variances)
        return self

    def transform(self, X: Array) -> Array:
        """Float32 rows of unit length, in the kind of array given."""
        check_is_fitted(self)
        with on_device(self, X, reset=False, min_rows=0) as x:
            return in_kind_of(X, whiten(x, self.mean_, self.components_))

    def _components(self, x: Array, mean: Array) -> tuple[Array, Array]:
        xp = namespace(x)
        variances, vectors = xp.linalg.eigh(sum(block.T @ block for block in _tall_blocks(x, mean)) / len(x))
        # What rounding alone can leave: of the products in float64, and of the data in their own type.
        squared_size = variances.sum() + mean @ mean
        noise = variances[-1] * max(x.shape) * np.finfo(np.float64).eps
        noise += squared_size / len(variances) * np.finfo(x.dtype).eps ** 2
        kept = xp.flatnonzero(variances > noise)[::-1][: self.n_components]
        if not len(kept):
            raise ValueError(f"X cannot be whitened: its {len(x)} rows are all the same")
        variances = variances[kept]
        scaled = vectors[:, kept] / xp.sqrt(variances + self.epsilon)
        if len(x) >= x.shape[1]:
            return variances, scaled.T.astype(x.dtype, order="C")
        scaled /= xp.sqrt(variances * len(x))  # the length of a direction made from a Gram eigenvector
        return variances, xp.hstack([(scaled.T @ block.T).astype(x.dtype) for block in _tall_blocks(x, mean)])

    @property
    def _n_features_out(self) -> int:
        return self.n_components_

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float32"]
        return tags


def _tall_blocks(x: Array, mean: Array) -> Iterator[Array]:
    """The centred data in float64, transposed if wider than tall, a bounded number of rows at a time."""
    size = 1 + _VALUES_PER_BLOCK // min(x.shape)
    for first in range(0, max(x.shape), size):
        block = slice(first, first + size)
        yield x[block] - mean if len(x) >= x.shape[1] else (x[:, block] - mean[block]).T
