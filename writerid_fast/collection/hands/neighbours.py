"""The pairs of a large collection: cosines are estimated from the codes, and each page knows its nearest others."""

from collections.abc import Iterable, Iterator
from itertools import pairwise
from typing import cast

import numpy as np

from ...kernels.runtime import threads
from ...progress import Progress
from ...ranking.same_hand import evidence
from ...streaming import ordered_map
from ..search.coded_space import NEIGHBOURS_FILE, CodedSpace
from ..search.likeness import Likeness
from ..search.scan import SHORT_BYTES, ShortIndex, signs_of
from ..store.cache import Arrays, key_of
from . import documents
from .agglomeration import agglomerate
from .pairs import NEIGHBOURS, page_arrays, profiles_in
from .partition import Partition

CANDIDATES = 32
_PAIRS_AT_ONCE, _QUERIES_AT_ONCE = 256, 128
_VERSION = 3


class NearPairs:
    def __init__(self, likeness: Likeness, progress: Progress) -> None:
        self._state, self._calibration, self._progress = likeness.state, likeness.calibration, progress
        space, everything = cast(CodedSpace, self._state.space), np.arange(len(self._state.rows))
        self._codes = space.codes[0]

        def build() -> Arrays:
            self._pages = page_arrays(likeness, progress)
            return self._pages | {"neighbours": self._search(everything, [range(len(everything))], leave_out=False)}

        amounts = likeness.strokes(everything).tobytes()
        key = key_of(_VERSION, CANDIDATES, NEIGHBOURS, self._calibration, amounts, space.stored.hashes)
        self._pages = space.cache.get(NEIGHBOURS_FILE, key, build)
        self.neighbours = self._pages["neighbours"]

    def evidence(self, first: np.ndarray, second: np.ndarray, discount: float = 0) -> np.ndarray:
        words, likeness = self._codes.view(np.uint64), np.empty(len(first), np.float32)
        profiles, crowds = profiles_in(self._pages), self._pages["crowds"]

        def estimate(start: int, stop: int) -> None:
            for place in range(start, stop, _PAIRS_AT_ONCE):
                some = slice(place, min(place + _PAIRS_AT_ONCE, stop))
                one, other = first[some], second[some]
                differing = np.bitwise_count(words[one] ^ words[other]).sum(axis=1, dtype=np.uint32)
                cosines = np.cos(differing * (np.pi / (8 * self._codes.shape[1])))
                likeness[some] = self._calibration.likeness(cosines, profiles.take(one), profiles.take(other))

        threads.parallel_for(len(first), estimate, 16 * _PAIRS_AT_ONCE)
        likeness -= discount * (crowds[first] + crowds[second]) / 2
        return evidence(likeness, profiles.trust[first] * profiles.trust[second])

    def grouped(self, start: Partition, writers: np.ndarray, least: float) -> Partition:
        def gain(first: np.ndarray, second: np.ndarray) -> np.ndarray:
            return self.evidence(first, second, discount=1) - least

        return agglomerate(start, writers, self.neighbours, self._codes, gain)

    def links(self) -> Iterator[documents.LinkedPages]:
        each = self._state.documents_in_order
        runs = [range(*bounds) for bounds in pairwise(np.cumsum([0, *map(len, each)]).tolist())]
        return documents.near_links(each, self._search(np.concatenate(each), runs, leave_out=True), self.evidence)

    def _search(self, order: np.ndarray, runs: Iterable[range], leave_out: bool) -> np.ndarray:
        """Row i has the pages most like page i, filled up with i itself.

        `runs` are places in `order`. With `leave_out`, no page finds one of its own run.
        """
        index = ShortIndex(self._codes[order, :SHORT_BYTES])
        neighbours = np.arange(len(self._codes), dtype=np.int32).repeat(NEIGHBOURS).reshape(-1, NEIGHBOURS)

        def search(job: tuple[range, int]) -> int:
            run, first = job
            pages = order[first : min(first + _QUERIES_AT_ONCE, run.stop)]
            found = index.nearest(signs_of(self._codes[pages]), CANDIDATES, run if leave_out else range(0))
            others = np.where(found < 0, pages[:, None], order[found])
            scores = self.evidence(pages.repeat(CANDIDATES), others.ravel()).reshape(others.shape)
            scores[others == pages[:, None]] = -np.inf
            kept = np.lexsort((others, -scores))[:, :NEIGHBOURS]
            neighbours[pages] = np.take_along_axis(others, kept, 1)
            return first + len(pages)

        jobs = [(run, first) for run in runs for first in run[::_QUERIES_AT_ONCE]]
        for done in ordered_map(search, jobs, threads.count()):
            self._progress("Finding neighbours", done, len(order))
        return neighbours
