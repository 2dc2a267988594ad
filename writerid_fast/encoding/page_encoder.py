"""What the estimators that turn local descriptors into page vectors have in common."""

from abc import ABC, abstractmethod
from numbers import Integral, Real
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils import check_random_state
from sklearn.utils._param_validation import Interval
from sklearn.utils.validation import check_is_fitted

from ..estimators.input_checks import in_kind_of, on_device
from ..kernels.runtime.arrays import Array, namespace, require_finite
from ..kernels.runtime.devices import Device

COUNT = Interval(Integral, 1, None, closed="left")
POSITIVE = Interval(Real, 0, None, closed="neither")


class PageEncoder(BaseEstimator, ABC):
    _parameter_constraints: ClassVar[dict[str, Any]] = {
        "power": [Interval(Real, 0, 1, closed="right")],
        "device": [str, Device],
    }

    def fit(self, descriptors: Array, offsets: Array | None = None) -> Self:
        """Learns `codebooks_` from the descriptors of all pages together, so `offsets` is not used."""
        self._validate_params()
        with on_device(self, descriptors, reset=True) as x:
            require_finite(x, "descriptors")
            self.codebooks_ = self._fit_codebooks(x).astype(np.float32)
        return self

    def transform(self, descriptors: Array, offsets: Array | None = None) -> Array:
        """A float32 vector for each page, which is rows `offsets[i]:offsets[i + 1]`; without offsets, all one page."""
        check_is_fitted(self)
        with on_device(self, descriptors, reset=False, min_rows=0) as x:
            return in_kind_of(descriptors, self._encode(x, [0, len(x)] if offsets is None else offsets))

    def fit_transform(self, descriptors: Array, offsets: Array | None = None) -> Array:
        return self.fit(descriptors).transform(descriptors, offsets)

    @abstractmethod
    def _fit_codebooks(self, x: Array) -> np.ndarray: ...

    @abstractmethod
    def _encode(self, x: Array, offsets: Array) -> Array: ...


class ClusteringEncoder(PageEncoder):
    """Fits each of its codebooks on a random sample of its own."""

    _parameter_constraints: ClassVar[dict[str, Any]] = {
        **PageEncoder._parameter_constraints,
        "n_clusters": [COUNT],
        "n_codebooks": [COUNT],
        "n_samples": [COUNT],
        "random_state": ["random_state"],
    }

    def _fit_codebooks(self, x: Array) -> np.ndarray:
        random = check_random_state(self.random_state)
        sampler, size = np.random.default_rng(random.randint(2**31 - 1)), min(self.n_samples, len(x))

        def sample() -> Array:
            return (
                x if size == len(x) else x[namespace(x).asarray(np.sort(sampler.choice(len(x), size, replace=False)))]
            )

        return np.stack([self._fit_codebook(sample(), random) for _ in range(self.n_codebooks)])

    @abstractmethod
    def _fit_codebook(self, sample: Array, random: np.random.RandomState) -> np.ndarray: ...
