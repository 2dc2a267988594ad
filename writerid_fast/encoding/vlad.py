"""m-VLAD as an estimator, for any local descriptors, and sum pooling, its simplest case."""

import numpy as np

from ..estimators.kmeans import MiniBatchKMeans
from ..kernels.runtime.arrays import Array
from ..kernels.runtime.devices import Device
from .page_encoder import ClusteringEncoder, PageEncoder
from .pooling import RIDGE, encode_vlad


class VLAD(ClusteringEncoder):
    """Encodes each page's descriptors as their summed residuals from the centres of several codebooks.

    Each codebook is fitted by k-means on its own random sample of at most `n_samples` descriptors. Its part of a vector
    is normalised by sign(v)|v|^`power` and then to unit length. `codebooks_` is (n_codebooks, n_clusters, features).

    pooling: "gmp" is generalised max pooling, (R'R + `ridge` I)^-1 R'1 in place of the sum of a cluster's residuals R.
    intra: gives each cluster's part the same length, after the power.
    """

    def __init__(
        self,
        n_clusters: int = 100,
        n_codebooks: int = 5,
        *,
        n_samples: int = 150_000,
        power: float = 0.5,
        intra: bool = False,
        pooling: str = "sum",
        ridge: float = RIDGE,
        random_state: int | np.random.RandomState | None = None,
        device: str | Device = "auto",
    ) -> None:
        self.n_clusters = n_clusters
        self.n_codebooks = n_codebooks
        self.n_samples = n_samples
        self.power = power
        self.intra = intra
        self.pooling = pooling
        self.ridge = ridge
        self.random_state = random_state
        self.device = device

    def _fit_codebook(self, sample: Array, random: np.random.RandomState) -> np.ndarray:
        kmeans = MiniBatchKMeans(self.n_clusters, compute_labels=False, random_state=random, device=self.device)
        return kmeans.fit(sample).cluster_centers_

    def _encode(self, x: Array, offsets: Array) -> Array:
        ridge = self.ridge if self.pooling == "gmp" else None
        return encode_vlad(x, offsets, self.codebooks_, self.power, intra=self.intra, ridge=ridge)


class SumPooling(PageEncoder):
    """Each page's summed descriptors, at unit length. That is VLAD with one centre, at the origin."""

    def __init__(self, *, power: float = 1.0, device: str | Device = "auto") -> None:
        self.power = power
        self.device = device

    def _fit_codebooks(self, x: Array) -> np.ndarray:
        return np.zeros((1, 1, x.shape[1]))

    def _encode(self, x: Array, offsets: Array) -> Array:
        return encode_vlad(x, offsets, self.codebooks_, self.power)
