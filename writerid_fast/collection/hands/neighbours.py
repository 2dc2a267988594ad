"""For grouping a large collection: how alike any two pages are, estimated from their codes, and which are near."""

from collections.abc import Iterable
from itertools import pairwise

import numpy as np

from ...kernels.runtime import threads
from ...progress import Progress
from ...streaming import ordered_map
from ..search.coded_space import NEIGHBOURS_FILE, CodedSpace
from ..search.scan import SHORT_BYTES, ShortIndex, signs_of
from ..search.space import whitening_settings
from ..store.cache import Arrays, key_of
from ..store.vectors import batches
from .grouping import relative, scales_of

CANDIDATES, NEIGHBOURS = 32, 10
_PAIRS_AT_ONCE, _QUERIES_AT_ONCE = 256, 128
_VERSION = 1


class Neighbourhood:
    """PageRow i of `neighbours` holds the pages that are most like page i, filled up with i itself."""

    def __init__(self, space: CodedSpace, level: float, progress: Progress) -> None:
        self.codes, self._progress = space.codes[0], progress
        key = key_of(_VERSION, CANDIDATES, NEIGHBOURS, whitening_settings(), space.stored.hashes)
        self._pages = space.cache.get(NEIGHBOURS_FILE, key, lambda: self._build(space))
        self.neighbours, self._scales = self._pages["neighbours"], scales_of(self._pages["best"], level)

    def likeness(self, first: np.ndarray, second: np.ndarray) -> np.ndarray:
        """The scores of `grouping.same_hand` for these pairs of pages."""
        return relative(self._cosines(first, second), self._scales[first], self._scales[second])

    def across(self, documents: list[np.ndarray]) -> np.ndarray:
        """Like `neighbours`, but from other documents only."""
        order, bounds = np.concatenate(documents), np.cumsum([0, *map(len, documents)]).tolist()
        return self._search(order, [range(start, stop) for start, stop in pairwise(bounds)], leave_out=True)[0]

    def _build(self, space: CodedSpace) -> Arrays:
        count, mean = len(self.codes), space.whitening.mean
        lost = np.empty((count, len(space.whitening.components)), np.float32)
        lengths, shifts = np.empty(count, np.float32), np.empty(count, np.float32)
        for numbers in batches(range(count)):
            centred, lost[numbers], lengths[numbers] = space.parts(numbers)
            shifts[numbers] = np.einsum("ij,j->i", centred, mean) + np.einsum("j,j", mean, mean) / 2
            self._progress("Whitening vectors", int(numbers[-1]) + 1, count)
        self._pages = {"lost": lost, "lengths": lengths, "shifts": shifts}
        neighbours, best = self._search(np.arange(count), [range(count)], leave_out=False)
        return self._pages | {"neighbours": neighbours, "best": best}

    def _search(self, order: np.ndarray, runs: Iterable[range], leave_out: bool) -> tuple[np.ndarray, np.ndarray]:
        """`runs` are places in `order`. With `leave_out`, no page finds one of its own run."""
        index = ShortIndex(self.codes[order, :SHORT_BYTES])
        neighbours, best = np.empty((len(order), NEIGHBOURS), np.int32), np.empty(len(order), np.float32)

        def search(job: tuple[range, int]) -> int:
            run, first = job
            pages = order[first : min(first + _QUERIES_AT_ONCE, run.stop)]
            found = index.nearest(signs_of(self.codes[pages]), CANDIDATES, run if leave_out else range(0))
            others = np.where(found < 0, pages[:, None], order[found])
            cosines = self._cosines(pages.repeat(CANDIDATES), others.ravel()).reshape(others.shape)
            cosines[others == pages[:, None]] = -1
            kept = np.lexsort((others, -cosines))[:, :NEIGHBOURS]
            neighbours[pages], best[pages] = np.take_along_axis(others, kept, 1), cosines.max(axis=1)
            return first + len(pages)

        jobs = [(run, first) for run in runs for first in run[::_QUERIES_AT_ONCE]]
        for done in ordered_map(search, jobs, threads.count()):
            self._progress("Finding neighbours", done, len(order))
        return neighbours, best

    def _cosines(self, first: np.ndarray, second: np.ndarray) -> np.ndarray:
        """The mean of each pair's cosines before and after whitening."""
        words, cosines = self.codes.view(np.uint64), np.empty(len(first), np.float32)
        lost, lengths, shifts = (self._pages[part] for part in ("lost", "lengths", "shifts"))

        def estimate(start: int, stop: int) -> None:
            for place in range(start, stop, _PAIRS_AT_ONCE):
                some = slice(place, min(place + _PAIRS_AT_ONCE, stop))
                one, other = first[some], second[some]
                differing = np.bitwise_count(words[one] ^ words[other]).sum(axis=1, dtype=np.uint32)
                stored = np.cos(differing * (np.pi / (8 * self.codes.shape[1])))
                product = stored - (shifts[one] + shifts[other]) - np.einsum("ij,ij->i", lost[one], lost[other])
                cosines[some] = (stored + product / (lengths[one] * lengths[other])) / 2

        threads.parallel_for(len(first), estimate, 16 * _PAIRS_AT_ONCE)
        return cosines
