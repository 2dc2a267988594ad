"""What the estimators that turn local descriptors into page vectors have in common."""

import math
from abc import ABC, abstractmethod
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils import check_random_state

from ..estimators.input_checks import answer, on_device
from ..estimators.parameters import check_parameters
from ..kernels.runtime.arrays import Array, namespace, require_finite
from .page_rows import as_matrix, most_rows_of_a_page, offsets_among, require_one_page


class PageEncoder(BaseEstimator, ABC):
    """`descriptors` is a list with an (n, width) array for each page, or one (pages, n, width) array.

    It may also be one matrix, in which page i is rows `offsets[i]:offsets[i + 1]`, or without `offsets` a single page.
    Beside a matrix, the second argument is the offsets. Beside pages it is a pipeline's `y`, and is not used.
    """

    _most_rows = math.inf

    def fit(self, descriptors: Any, y: Any = None, *, offsets: Array | None = None) -> Self:
        """Learns `codebooks_` from the descriptors of all pages together."""
        check_parameters(self)
        offsets = offsets_among(descriptors, y, offsets)
        with on_device(self, as_matrix(descriptors, offsets)[0], reset=True) as x:
            require_finite(x, "descriptors")
            self.codebooks_ = self._fit_codebooks(x).astype(x.dtype)
        self._most_rows = most_rows_of_a_page(offsets)
        return self

    def transform(self, descriptors: Any, offsets: Array | None = None) -> Array:
        """A float32 vector for each page."""
        matrix, offsets = as_matrix(descriptors, offsets)
        vectors = answer(self, matrix, lambda x: self._encode(x, [0, len(x)] if offsets is None else offsets), 0)
        require_one_page(matrix, offsets, self._most_rows)
        return vectors

    def fit_transform(self, descriptors: Any, y: Any = None, *, offsets: Array | None = None) -> Array:
        offsets = offsets_among(descriptors, y, offsets)
        return self.fit(descriptors, offsets=offsets).transform(descriptors, offsets)

    @abstractmethod
    def _fit_codebooks(self, x: Array) -> np.ndarray: ...

    @abstractmethod
    def _encode(self, x: Array, offsets: Array) -> Array: ...


class ClusteringEncoder(PageEncoder):
    """Fits each of its codebooks on a random sample of its own."""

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
