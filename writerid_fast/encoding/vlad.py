"""m-VLAD as an estimator, for any local descriptors."""

from numbers import Integral, Real
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils import check_random_state
from sklearn.utils._param_validation import Interval
from sklearn.utils.validation import check_is_fitted

from ..estimator_input import in_kind_of, on_device
from ..kernels.runtime.arrays import Array, namespace, require_finite
from ..kernels.runtime.devices import Device
from ..kmeans import MiniBatchKMeans
from .steps import encode_vlad

_COUNT = Interval(Integral, 1, None, closed="left")


class VLAD(BaseEstimator):
    """Encodes each page's descriptors as their summed residuals from the centres of several codebooks.

    Each codebook is fitted by k-means on its own random sample of at most `n_samples` descriptors. Its part of a vector
    is normalised by sign(v)|v|^`power` and then to unit length. `codebooks_` is (n_codebooks, n_clusters, features).
    """

    _parameter_constraints: ClassVar[dict[str, Any]] = {
        "n_clusters": [_COUNT],
        "n_codebooks": [_COUNT],
        "n_samples": [_COUNT],
        "power": [Interval(Real, 0, 1, closed="right")],
        "random_state": ["random_state"],
        "device": [str, Device],
    }

    def __init__(
        self,
        n_clusters: int = 100,
        n_codebooks: int = 5,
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

    def fit(self, descriptors: Array, offsets: Array | None = None) -> Self:
        """Learns the codebooks from the descriptors of all pages together, so `offsets` is not used."""
        self._validate_params()
        random = check_random_state(self.random_state)
        sampler = np.random.default_rng(random.randint(2**31 - 1))
        kmeans = MiniBatchKMeans(self.n_clusters, compute_labels=False, random_state=random, device=self.device)
        with on_device(self, descriptors, reset=True) as x:
            require_finite(x, "descriptors")
            size = min(self.n_samples, len(x))
            samples = (np.sort(sampler.choice(len(x), size, replace=False)) for _ in range(self.n_codebooks))
            codebooks = [kmeans.fit(x[namespace(x).asarray(sample)]).cluster_centers_ for sample in samples]
        self.codebooks_ = np.stack(codebooks).astype(np.float32)
        return self

    def transform(self, descriptors: Array, offsets: Array | None = None) -> Array:
        """A float32 vector for each page, which is rows `offsets[i]:offsets[i + 1]`; without offsets, all one page."""
        check_is_fitted(self)
        with on_device(self, descriptors, reset=False, min_rows=0) as x:
            vectors = encode_vlad(x, [0, len(x)] if offsets is None else offsets, self.codebooks_, self.power)
            return in_kind_of(descriptors, vectors)

    def fit_transform(self, descriptors: Array, offsets: Array | None = None) -> Array:
        return self.fit(descriptors).transform(descriptors, offsets)
