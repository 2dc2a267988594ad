"""The evidence for any two pages of a collection: from all their cosines if it is small, and from codes if it is large."""

from collections.abc import Iterator
from functools import cached_property
from typing import Protocol

import numpy as np

from ...progress import Progress
from ...ranking.same_hand import Profiles, evidence
from ..search.likeness import Likeness
from ..search.space import fitted_pages
from ..store.cache import Arrays
from ..store.vectors import batches
from . import documents
from .partition import Partition

MOST_PAGES = 500_000  # Finding every page's neighbours takes a time that grows as their square.
NEIGHBOURS = 10
# A page's crowd is how far its eighth nearest hand, of a sample, is likelier than hands usually are.
_CROWD_RANK, _USUAL_CROWD = 8, 0.15
_PAGES_TRIED, _MOST_HANDS, _ANOTHER_HAND = 1024, 256, 0.6


class Pairs(Protocol):
    @property
    def neighbours(self) -> np.ndarray:
        """A row for each page: the others that are likeliest to share its hand, best first, filled up with itself."""

    def evidence(self, first: np.ndarray, second: np.ndarray, discount: float = 0) -> np.ndarray:
        """Pair by pair. A `discount` of 1 takes off all that many hands of the collection have in common with them."""

    def grouped(self, start: Partition, writers: np.ndarray, least: float) -> Partition:
        """Average linkage down to the `least` evidence. No two groups of `start` that have `writers` are joined."""

    def links(self) -> Iterator[documents.LinkedPages]: ...


def pairs_of(likeness: Likeness, progress: Progress) -> Pairs:
    if not likeness.state.is_large:
        return AllPairs(likeness, progress)
    from .neighbours import NearPairs  # which imports faiss

    return NearPairs(likeness, progress)


class AllPairs:
    def __init__(self, likeness: Likeness, progress: Progress) -> None:
        self._state, pages = likeness.state, page_arrays(likeness, progress)
        vectors, profiles = self._state.stored.vectors(range(len(self._state.rows))), profiles_in(pages)
        self._likeness = likeness.calibration.likeness(vectors @ vectors.T, profiles, profiles)
        self._trust, self._crowds = profiles.trust, pages["crowds"]
        self._all = evidence(self._likeness, self._trust[:, None] * self._trust)
        np.fill_diagonal(self._all, -np.inf)

    @cached_property
    def neighbours(self) -> np.ndarray:
        count = min(NEIGHBOURS, len(self._all))
        nearest = np.argpartition(-self._all, count - 1, axis=1)[:, :count]
        return np.take_along_axis(nearest, np.argsort(-np.take_along_axis(self._all, nearest, 1), axis=1), 1)

    def evidence(self, first: np.ndarray, second: np.ndarray, discount: float = 0) -> np.ndarray:
        likeness = self._likeness[first, second] - discount * (self._crowds[first] + self._crowds[second]) / 2
        return evidence(likeness, self._trust[first] * self._trust[second])

    def grouped(self, start: Partition, writers: np.ndarray, least: float) -> Partition:
        from scipy.cluster.hierarchy import fcluster, linkage

        if len(start.sizes) == 1:
            return start
        first, second = (side.astype(np.int32) for side in np.triu_indices(len(start.labels), 1))
        scores = self.evidence(first, second, discount=1).astype(np.float64)
        top = max(least, scores.max()) + 1
        distances, has_writer = top - scores, writers[start.labels]
        distances[has_writer[first] & has_writer[second]] = 1e12  # Even a mean over all pairs stays above the cut.
        distances[start.labels[first] == start.labels[second]] = 0
        return Partition(fcluster(linkage(distances, "average"), top - least, "distance"))

    def links(self) -> Iterator[documents.LinkedPages]:
        return documents.all_links(self._state.documents_in_order, self._all)


def page_arrays(likeness: Likeness, progress: Progress) -> Arrays:
    """Every page's profile and crowd."""
    hands, their_profiles = _sample_of_hands(likeness)
    count, parts = len(likeness.state.rows), []
    # The more hands the sample leaves out, the nearer is the eighth of all. The very nearest may be the page's own.
    rank = max(2, _CROWD_RANK * min(1, _PAGES_TRIED / count))
    for numbers in batches(range(count)):
        vectors, profiles = likeness.read(numbers)
        to_hands = likeness.calibration.likeness(vectors @ hands.T, profiles, their_profiles)
        nearest = np.sort(np.pad(to_hands, ((0, 0), (0, _CROWD_RANK))), axis=1)[:, : -_CROWD_RANK - 1 : -1]
        crowds = nearest @ np.maximum(1 - abs(np.arange(1, _CROWD_RANK + 1) - rank), 0).astype(np.float32)
        parts.append((*profiles, np.maximum(crowds - _USUAL_CROWD, 0)))
        progress("Comparing pages", int(numbers[-1]) + 1, count)
    return dict(zip((*Profiles._fields, "crowds"), map(np.concatenate, zip(*parts, strict=True)), strict=True))


def profiles_in(arrays: Arrays) -> Profiles:
    return Profiles(*(arrays[name] for name in Profiles._fields))


def _sample_of_hands(likeness: Likeness) -> tuple[np.ndarray, Profiles]:
    """One page each, so that a prolific hand is no crowd. Regions may be too small to tell whose they are."""
    sample = fitted_pages(likeness.state.stored)
    whole = [number for number in sample if likeness.state.rows[number].part_of is None]
    vectors, profiles = likeness.read((whole or sample)[:_PAGES_TRIED])
    between = likeness.calibration.likeness(vectors @ vectors.T, profiles, profiles)
    chosen: list[int] = []
    for page, row in enumerate(between):
        if len(chosen) < _MOST_HANDS and (row[chosen] < _ANOTHER_HAND).all():
            chosen.append(page)
    return vectors[chosen], profiles.take(np.array(chosen))
