"""The vectors that are searched: the stored ones, whitened on the collection. Two kinds of space hold them."""

from typing import Protocol

import numpy as np

from ... import ranking
from ..store.cache import Arrays
from ..store.vectors import Numbers, Stored

MOST_PAGES_EXACT = 5000
SAME_VECTOR_SCORE = 0.99


class Scores(Protocol):
    """One query's cosines with the pages. A page's entry in `cosines` holds once a method has named that page."""

    cosines: np.ndarray

    def nearest(self, among: np.ndarray, count: int) -> np.ndarray:
        """The numbers of the best pages in the mask `among`, by falling cosine, and by name where those tie."""

    def above(self, least: float) -> np.ndarray:
        """The pages whose cosine is at least `least`. A large space stops at a shortlist, unless all are copies."""

    def between(self, numbers: np.ndarray) -> np.ndarray:
        """The cosines of these pages with each other."""


class Space(Protocol):
    whitening: ranking.SoftWhitening

    def vectors(self, numbers: Numbers) -> np.ndarray:
        """These pages after `whitening`, at unit length."""

    def sketches(self, numbers: Numbers) -> np.ndarray: ...

    def scores(self, query: np.ndarray) -> Scores: ...


def best_first(cosines: np.ndarray, numbers: np.ndarray) -> np.ndarray:
    return numbers[np.lexsort((numbers, -cosines[numbers]))]


def fitted_pages(stored: Stored) -> list[int]:
    """Drawn by the hashes of their vectors, so the order of adding leaves no trace."""
    distinct = {digest: number for number, digest in enumerate(stored.hashes)}
    return [distinct[digest] for digest in sorted(distinct)[: ranking.MOST_PAGES_FITTED]]


def fit_whitening(stored: Stored, numbers: list[int]) -> Arrays:
    """The arguments of a `SoftWhitening`."""
    fitted = ranking.fit_on_collection(stored.vectors(numbers))
    return {"mean": fitted.mean, "components": fitted.components}
