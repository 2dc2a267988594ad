"""Regularised PCA whitening, for few long vectors or many short ones."""

from collections.abc import Iterator
from typing import Self

import numpy as np
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from ..estimators.input_checks import in_kind_of, on_device
from ..estimators.parameters import check_parameters
from ..estimators.symmetric import leading_eigenpairs
from ..kernels.runtime.arrays import Array, is_cupy, namespace, require_finite, to_host
from ..kernels.runtime.devices import Device
from .projection import whiten

_VALUES_PER_BLOCK = {"cpu": 2**14, "cuda": 2**23}
_LEAST_BLOCK_LENGTH = 1024


class Whitening(ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseEstimator):
    """Projects on the principal directions, divides each by sqrt(variance + `epsilon`), and normalises to unit length.

    `components_` holds the directions already divided, largest `explained_variance_` first. Directions in which the
    data do not vary are dropped, so there may be fewer than `n_components`.
    """

    def __init__(
        self, n_components: int | None = None, epsilon: float = 1e-3, *, device: str | Device = "auto"
    ) -> None:
        self.n_components = n_components
        self.epsilon = epsilon
        self.device = device

    def fit(self, X: Array, y: None = None) -> Self:
        """Diagonalises the Gram matrix or the covariance, whichever is smaller, in float64."""
        check_parameters(self)
        with on_device(self, X, reset=True, min_rows=2) as x:
            mean, products = _covariance(x) if len(x) >= x.shape[1] else _gram(x)
            if not namespace(x).isfinite(products).all():
                require_finite(x, "X")
                raise ValueError("the squares of X are too large for float64: scale the data down")
            variances, components = self._components(x, mean, products)
            self.mean_ = to_host(mean).astype(x.dtype)
            self.explained_variance_, self.components_ = to_host(variances).astype(x.dtype), to_host(components)
        self.n_components_ = len(variances)
        return self

    def transform(self, X: Array) -> Array:
        """Float32 rows of unit length, in the kind of array given."""
        check_is_fitted(self)
        with on_device(self, X, reset=False, min_rows=0) as x:
            return in_kind_of(X, whiten(x, self.mean_, self.components_))

    def _components(self, x: Array, mean: Array, products: Array) -> tuple[Array, Array]:
        xp = namespace(x)
        variances, vectors = leading_eigenpairs(products, self.n_components)
        # What rounding alone can leave: of the products in float64, and of the data in their own type.
        squared_size = products.trace() + mean @ mean
        noise = variances[0] * max(x.shape) * np.finfo(np.float64).eps
        noise += squared_size / len(products) * np.finfo(x.dtype).eps ** 2
        kept = xp.flatnonzero(variances > noise)
        if not len(kept):
            raise ValueError(f"X cannot be whitened: its {len(x)} rows are all the same")
        variances = variances[kept]
        scaled = vectors[:, kept] / xp.sqrt(variances + self.epsilon)
        if len(x) >= x.shape[1]:
            return variances, scaled.T.astype(x.dtype, order="C")
        scaled /= xp.sqrt(variances * len(x))  # the length of a direction made from a Gram eigenvector
        return variances, xp.hstack([(scaled.T @ block).astype(x.dtype) for block in _column_blocks(x, mean)])

    @property
    def _n_features_out(self) -> int:
        return self.n_components_

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float32"]
        return tags


def _covariance(x: Array) -> tuple[Array, Array]:
    """The mean and the covariance, in one pass that measures the rows from a rough mean."""
    xp, size = namespace(x), min(len(x), _block_length(x))
    with np.errstate(all="ignore"):
        rough = x[:: 1 + len(x) // 256].mean(axis=0, dtype=np.float64)
        repeated, ones = xp.tile(rough, (size, 1)), xp.ones(size)  # broadcasting over narrow rows is slow
        sums, products = xp.zeros(len(rough)), xp.zeros((len(rough), len(rough)))
        for first in range(0, len(x), size):
            block = x[first : first + size].astype(np.float64)
            block -= repeated[: len(block)]
            sums += ones[: len(block)] @ block
            products += block.T @ block
        shift = sums / len(x)
        return rough + shift, products / len(x) - shift[:, None] * shift


def _gram(x: Array) -> tuple[Array, Array]:
    """The mean, and the centred rows' products with each other over their count."""
    with np.errstate(all="ignore"):
        mean = x.mean(axis=0, dtype=np.float64)
        return mean, sum(block @ block.T for block in _column_blocks(x, mean)) / len(x)


def _column_blocks(x: Array, mean: Array) -> Iterator[Array]:
    """The centred data in float64."""
    size = _block_length(x)
    for first in range(0, x.shape[1], size):
        yield x[:, first : first + size] - mean[first : first + size]


def _block_length(x: Array) -> int:
    """Along the longer side: what fits in cache, but enough for an efficient product."""
    return max(_LEAST_BLOCK_LENGTH, _VALUES_PER_BLOCK["cuda" if is_cupy(x) else "cpu"] // min(x.shape))
