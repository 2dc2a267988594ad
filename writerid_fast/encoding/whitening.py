"""Regularised PCA whitening, for few long vectors or many short ones."""

from typing import Self

from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils import Tags

from ..estimators.input_checks import answer, on_device
from ..estimators.parameters import check_parameters
from ..estimators.pca import principal_directions
from ..kernels.runtime.arrays import Array, to_host
from ..kernels.runtime.devices import Device
from .projection import whiten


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
            mean, directions, deviations = principal_directions(x, self.n_components, dtype=x.dtype)
            if not len(deviations):
                raise ValueError(f"X cannot be whitened: its {len(x)} rows are all the same")
            directions /= ((deviations**2 + self.epsilon) ** 0.5).astype(x.dtype)[:, None]
            self.mean_, self.components_ = to_host(mean).astype(x.dtype), to_host(directions)
            self.explained_variance_, self.n_components_ = to_host(deviations**2).astype(x.dtype), len(deviations)
        return self

    def transform(self, X: Array) -> Array:
        """Float32 rows of unit length, in the kind of array given."""
        return answer(self, X, lambda x: whiten(x, self.mean_, self.components_), min_rows=0)

    @property
    def _n_features_out(self) -> int:
        return self.n_components_

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float32"]
        return tags
