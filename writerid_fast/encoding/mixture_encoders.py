"""Fisher vectors and GMM supervectors as estimators, for any local descriptors."""

from typing import Any, Self

import numpy as np

from ..estimators.parameters import check_parameters
from ..kernels.runtime.arrays import Array
from ..kernels.runtime.devices import Device
from .mixture import DiagonalMixture, joined_mixture
from .page_encoder import ClusteringEncoder
from .pooling import RELEVANCE, encode_fisher, encode_supervector


class _MixtureEncoder(ClusteringEncoder):
    """A codebook is a diagonal mixture: a row for each component, of its weight, means and variances."""

    def __init__(
        self,
        n_clusters: int = 100,
        n_codebooks: int = 1,
        *,
        n_samples: int = 150_000,
        power: float = 0.5,
        random_state: int | np.random.RandomState | None = None,
        device: str | Device = "auto",
    ) -> None:
        self.n_clusters = n_clusters
        self.n_codebooks = n_codebooks
        self.n_samples = n_samples
        self.power = power
        self.random_state = random_state
        self.device = device

    @classmethod
    def from_mixture(cls, mixture: Any, **parameters: Any) -> Self:
        """A fitted encoder around a fitted `DiagonalMixture`, or scikit-learn's `GaussianMixture` of type "diag"."""
        if (kind := getattr(mixture, "covariance_type", "diag")) != "diag":
            raise ValueError(f"the mixture's covariance_type must be 'diag', not {kind!r}")
        encoder = cls(len(mixture.weights_), **parameters)
        check_parameters(encoder)
        encoder.codebooks_ = joined_mixture(mixture.weights_, mixture.means_, mixture.covariances_)[None]
        encoder.n_features_in_ = mixture.means_.shape[1]
        return encoder

    def _fit_codebook(self, sample: Array, random: np.random.RandomState) -> np.ndarray:
        mixture = DiagonalMixture(self.n_clusters, random_state=random, device=self.device).fit(sample)
        return joined_mixture(mixture.weights_, mixture.means_, mixture.covariances_)


class FisherVectors(_MixtureEncoder):
    """Encodes a page as the gradient of its log-likelihood by a mixture's means and deviations: 2 K D numbers.

    Each codebook's part is normalised by sign(v)|v|^`power` and then to unit length.
    """

    def _encode(self, x: Array, offsets: Array) -> Array:
        return encode_fisher(x, offsets, self.codebooks_, self.power)


class Supervectors(_MixtureEncoder):
    """Encodes a page as the movement of a mixture's means when adapted to it, in the Kullback-Leibler scaling: K D.

    `relevance` is the count of descriptors at which a mean moves half way to theirs.
    """

    def __init__(
        self,
        n_clusters: int = 100,
        n_codebooks: int = 1,
        *,
        n_samples: int = 150_000,
        power: float = 1.0,
        relevance: float = RELEVANCE,
        random_state: int | np.random.RandomState | None = None,
        device: str | Device = "auto",
    ) -> None:
        super().__init__(
            n_clusters, n_codebooks, n_samples=n_samples, power=power, random_state=random_state, device=device
        )
        self.relevance = relevance

    def _encode(self, x: Array, offsets: Array) -> Array:
        return encode_supervector(x, offsets, self.codebooks_, self.power, relevance=self.relevance)
