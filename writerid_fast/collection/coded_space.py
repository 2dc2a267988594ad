"""A large collection's space: codes in memory pick a shortlist, whose vectors are read from the catalogue.

The whitening is a symmetric matrix W, so a page x scores (W q) . (x - mean) / |W (x - mean)|. The numerator needs
only the query whitened twice. The codes estimate it, the stored vectors give it exactly, and the costly denominator,
which varies little, is worked out for the best few.
"""

import logging
from typing import NamedTuple

import numpy as np

from .. import kernels
from ..kernels.runtime import threads
from ..progress import Progress
from ..ranking import SoftWhitening
from . import codes, scan
from .cache import Cache, key_of
from .space import SAME_VECTOR_SCORE, best_first, fit_whitening, fitted_pages, whitening_settings
from .stored import Numbers, Stored, batches

logger = logging.getLogger(__name__)
READ, FINISHED = 4, 1.25  # Pages read, and pages scored in full, for each that is asked for.
LEAST_ASKED, MOST_ABOVE = 16, 64
WHITENING_FILE, NEIGHBOURS_FILE = "whitening", "neighbours"
_MOST_HELD = 256


class Whitened(NamedTuple):
    """Unit vectors after whitening, in a form that costs half as much: their cosine is `kept . kept - lost . lost`."""

    kept: np.ndarray
    lost: np.ndarray
    length: np.ndarray
    """Of the vector before it was scaled."""


class CodedSpace:
    def __init__(self, stored: Stored, cache: Cache, progress: Progress) -> None:
        self.stored, self.cache = stored, cache
        sample = fitted_pages(stored)
        key = key_of(whitening_settings(), [stored.hashes[number] for number in sample])
        self.whitening = SoftWhitening(**cache.get(WHITENING_FILE, key, lambda: fit_whitening(stored, sample)))
        self.codes = codes.load_codes(stored, cache, progress)
        cache.sweep([WHITENING_FILE, NEIGHBOURS_FILE, *codes.FILES])
        if cache.failure:
            logger.warning("The index cannot be saved, so every command builds it again: %s", cache.failure)
        components = self.whitening.components
        self._loss_scales = np.sqrt(2 - np.einsum("ij,ij->i", components, components))

    def vectors(self, numbers: Numbers) -> np.ndarray:
        vectors = np.empty((len(numbers), self.stored.dimensions), np.float32)
        for places in batches(range(len(numbers))):
            vectors[places] = self.whitening.transform(self.stored.vectors([numbers[place] for place in places]))
        return vectors

    def sketches(self, numbers: Numbers) -> np.ndarray:
        return self.stored.sketches(numbers)

    def scores(self, query: np.ndarray) -> "ShortlistScores":
        return ShortlistScores(self, query)

    def whitened(self, vectors: np.ndarray) -> Whitened:
        centred = vectors - self.whitening.mean
        lost = kernels.project(centred, self.whitening.components) * self._loss_scales
        length = np.sqrt(np.einsum("ij,ij->i", centred, centred) - np.einsum("ij,ij->i", lost, lost))
        centred /= length[:, None]
        return Whitened(centred, lost / length[:, None], length)


class ShortlistScores:
    def __init__(self, space: CodedSpace, query: np.ndarray) -> None:
        self._space, count, components = space, len(space.codes), space.whitening.components
        self._direction = query - np.einsum("i,ij->j", kernels.project(query[None], components)[0], components)
        # Ties go to the first name, so that the shortlist does not rest on how NumPy partitions.
        distances = scan.distances(codes.rotated(self._direction[None])[0], space.codes)
        self._places = distances.astype(np.int64) * count + np.arange(count)
        self._numerators, self.cosines = np.full((2, count), np.nan, np.float32)
        self._held: dict[int, tuple[np.ndarray, np.ndarray]] = {}

    def nearest(self, among: np.ndarray, count: int) -> np.ndarray:
        asked, numbers = max(min(count, len(among)), LEAST_ASKED), np.flatnonzero(among)
        if len(numbers) > READ * asked:
            numbers = numbers[np.argpartition(self._places[numbers], READ * asked)[: READ * asked]]
        self._read(numbers[np.isnan(self._numerators[numbers])])
        numbers = best_first(self._numerators, numbers)[: int(FINISHED * asked)]
        for some in batches(numbers[np.isnan(self.cosines[numbers])]):
            self._finish(some)
        return best_first(self.cosines, numbers)[:count]

    def above(self, least: float) -> np.ndarray:
        everything = np.ones(len(self.cosines), bool)
        numbers = self.nearest(everything, MOST_ABOVE)
        while len(numbers) < len(everything) and self.cosines[numbers[-1]] >= SAME_VECTOR_SCORE:
            numbers = self.nearest(everything, 4 * len(numbers))
        return numbers[self.cosines[numbers] >= least]

    def between(self, numbers: np.ndarray) -> np.ndarray:
        held = self._held | self._finish(np.array([number for number in numbers if number not in self._held], int))
        kept, lost = map(np.array, zip(*(held[number] for number in numbers), strict=True))
        return kernels.project(kept, kept) - kernels.project(lost, lost)

    def _read(self, numbers: np.ndarray) -> None:
        offset = np.einsum("j,j", self._direction, self._space.whitening.mean)

        def read(start: int, stop: int) -> None:
            for some in batches(numbers[start:stop]):
                vectors = scan.widened(self._space.stored.halves(some))
                self._numerators[some] = np.einsum("ij,j->i", vectors, self._direction) - offset

        threads.parallel_for(len(numbers), read, 128)

    def _finish(self, numbers: np.ndarray) -> dict[int, tuple[np.ndarray, np.ndarray]]:
        if not len(numbers):
            return {}
        kept, lost, length = self._space.whitened(self._space.stored.vectors(numbers))
        self.cosines[numbers] = self._numerators[numbers] / length
        finished = dict(zip(numbers.tolist(), zip(kept, lost, strict=True), strict=True))
        if len(self._held) < _MOST_HELD:
            self._held |= finished
        return finished
