"""A large collection's space: codes in memory pick a shortlist, whose vectors are read from the catalogue.

The whitening is a symmetric matrix W, so a page x scores (W q) . (x - mean) / |W (x - mean)|. The denominator varies
little, and the numerator needs only the query whitened twice, so the codes need not know the whitening. Three steps
each keep fewer pages: an estimate from one bit an entry, one from two bits, and the exact score.
"""

import logging
from contextlib import AbstractContextManager, nullcontext
from threading import Lock
from typing import NamedTuple

import numpy as np

from ... import kernels
from ...kernels.runtime import threads
from ...progress import Progress
from ...ranking import FITTING, SoftWhitening
from ..store.cache import Cache, key_of
from ..store.vectors import Numbers, Stored, batches
from . import codes, scan
from .space import SAME_VECTOR_SCORE, best_first, fit_whitening, fitted_pages

logger = logging.getLogger(__name__)
REFINED, READ = 48, 6  # Pages that reach the second and the third step, for each that is asked for.
LEAST_ASKED, MOST_ABOVE = 16, 64
WHITENING_FILE, NEIGHBOURS_FILE = "whitening", "neighbours"
_PAGES_A_TASK = 48
_UNIT_TOLERANCE = 0.03


class Parts(NamedTuple):
    """Whitened pages for half the work: before scaling, their products are `centred . centred - lost . lost`."""

    centred: np.ndarray
    lost: np.ndarray
    lengths: np.ndarray


class CodedSpace:
    def __init__(self, stored: Stored, cache: Cache, progress: Progress) -> None:
        self.stored, self.cache = stored, cache
        sample = fitted_pages(stored)
        key = key_of(FITTING, [stored.hashes[number] for number in sample])
        self.whitening = SoftWhitening(**cache.get(WHITENING_FILE, key, lambda: fit_whitening(stored, sample)))
        self.codes = codes.load_codes(stored, cache, progress)
        cache.sweep([WHITENING_FILE, NEIGHBOURS_FILE, *codes.FILES])
        if cache.failure:
            logger.warning("The index cannot be saved, so every command builds it again: %s", cache.failure)
        components = self.whitening.components
        self._loss_scales = np.sqrt(2 - np.einsum("ij,ij->i", components, components))

    def vectors(self, numbers: Numbers) -> np.ndarray:
        numbers, vectors = np.asarray(numbers), np.empty((len(numbers), self.stored.dimensions), np.float32)
        for places in batches(range(len(numbers))):
            vectors[places] = self.whitening.transform(self.stored.vectors(numbers[places]))
        return vectors

    def sketches(self, numbers: Numbers) -> np.ndarray:
        return self.stored.sketches(numbers)

    def scores(self, query: np.ndarray) -> "ShortlistScores":
        return ShortlistScores(self, query)

    def parts(self, numbers: np.ndarray, turn: AbstractContextManager[object] | None = None) -> Parts:
        """The catalogue is read within `turn`."""
        with turn or nullcontext():
            halves = self.stored.halves(numbers)
        centred = scan.widened(halves)
        # Hashes are slow to check, but damage that would change a score changes the length.
        if not (abs(np.einsum("ij,ij->i", centred, centred) - 1) < _UNIT_TOLERANCE).all():
            centred = self.stored.vectors(numbers)
        centred -= self.whitening.mean
        lost = kernels.project(centred, self.whitening.components) * self._loss_scales
        return Parts(
            centred, lost, np.sqrt(np.einsum("ij,ij->i", centred, centred) - np.einsum("ij,ij->i", lost, lost))
        )


class ShortlistScores:
    """Each step's results are kept by page number, and are NaN for the pages that have not reached it."""

    def __init__(self, space: CodedSpace, query: np.ndarray) -> None:
        self._space, components = space, space.whitening.components
        self._direction = query - np.einsum("i,ij->j", kernels.project(query[None], components)[0], components)
        turned = codes.rotated(self._direction[None])
        self._rough = scan.distances(codes.planes(turned, 2)[:, 0], space.codes[:1])
        self._planes = codes.planes(turned, 3)[:, 0]
        self._refined, self.cosines = np.full((2, len(self._rough)), np.nan, np.float32)

    def nearest(self, among: np.ndarray, count: int) -> np.ndarray:
        asked = max(min(count, len(among)), LEAST_ASKED)
        numbers = _least(self._rough, np.flatnonzero(among), REFINED * asked)
        new = numbers[np.isnan(self._refined[numbers])]
        self._refined[new] = scan.distances(self._planes, self._space.codes, new)
        numbers = _least(self._refined, numbers, READ * asked)
        self._read(numbers[np.isnan(self.cosines[numbers])])
        return best_first(self.cosines, numbers)[:count]

    def above(self, least: float) -> np.ndarray:
        everything = np.ones(len(self.cosines), bool)
        numbers = self.nearest(everything, MOST_ABOVE)
        while len(numbers) < len(everything) and self.cosines[numbers[-1]] >= SAME_VECTOR_SCORE:
            numbers = self.nearest(everything, 4 * len(numbers))
        return numbers[self.cosines[numbers] >= least]

    def between(self, numbers: np.ndarray) -> np.ndarray:
        centred, lost, lengths = self._space.parts(numbers)
        return (kernels.project(centred, centred) - kernels.project(lost, lost)) / np.outer(lengths, lengths)

    def _read(self, numbers: np.ndarray) -> None:
        turn = Lock()  # One thread reads while another computes. Two readers would trade the GIL at every row.

        def read(start: int, stop: int) -> None:
            for first in range(start, stop, _PAGES_A_TASK):
                some = numbers[first : min(first + _PAGES_A_TASK, stop)]
                centred, _, lengths = self._space.parts(some, turn)
                self.cosines[some] = kernels.project(centred, self._direction[None])[:, 0] / lengths

        threads.parallel_for(len(numbers), read, _PAGES_A_TASK)


def _least(distances: np.ndarray, numbers: np.ndarray, count: int) -> np.ndarray:
    """The `count` nearest pages, and any that tie with the last. So no name and no order decides."""
    if len(numbers) <= count:
        return numbers
    theirs = distances[numbers]
    return numbers[theirs <= np.partition(theirs, count - 1)[count - 1]]
