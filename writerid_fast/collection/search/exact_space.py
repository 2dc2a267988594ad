"""A small collection's space: every whitened vector is in memory, and every query is compared with all."""

import numpy as np

from ...ranking import FITTING, SoftWhitening
from ..store.cache import Arrays, Cache, key_of
from ..store.vectors import Numbers, Stored, batches
from .space import best_first, fit_whitening, fitted_pages

_FILE = "whitened"


class ExactSpace:
    def __init__(self, stored: Stored, cache: Cache) -> None:
        arrays = cache.get(_FILE, key_of(FITTING, stored.hashes), lambda: _whitened(stored))
        cache.sweep([_FILE])
        self.whitening = SoftWhitening(arrays["mean"], arrays["components"])
        self._vectors, self._sketches = arrays["vectors"], arrays["sketches"]

    def vectors(self, numbers: Numbers) -> np.ndarray:
        return self._vectors.take(numbers, axis=0)

    def sketches(self, numbers: Numbers) -> np.ndarray:
        return self._sketches.take(numbers, axis=0)

    def scores(self, query: np.ndarray) -> "ExactScores":
        return ExactScores(self._vectors, query)


class ExactScores:
    def __init__(self, vectors: np.ndarray, query: np.ndarray) -> None:
        self._vectors, self.cosines = vectors, vectors @ query
        self._ranking = best_first(self.cosines, np.arange(len(vectors)))

    def nearest(self, among: np.ndarray, count: int) -> np.ndarray:
        return self._ranking[among[self._ranking]][:count]

    def above(self, least: float) -> np.ndarray:
        return np.flatnonzero(self.cosines >= least)

    def between(self, numbers: np.ndarray) -> np.ndarray:
        vectors = self._vectors[numbers]
        return vectors @ vectors.T


def _whitened(stored: Stored) -> Arrays:
    fitted, everything = fit_whitening(stored, fitted_pages(stored)), range(len(stored))
    whitening, vectors = SoftWhitening(**fitted), np.empty((len(stored), stored.dimensions), np.float32)
    for numbers in batches(everything):
        vectors[numbers] = whitening.transform(stored.vectors(numbers))
    return fitted | {"vectors": vectors, "sketches": stored.sketches(everything)}
