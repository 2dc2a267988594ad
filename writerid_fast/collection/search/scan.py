"""Everything that faiss does. It runs serially on the kernels' threads, since a second pool would fight them."""

from collections.abc import Iterator
from contextlib import contextmanager
from itertools import product

import faiss
import numpy as np

from ...kernels.runtime import threads

SHORT_BITS = 1024  # faiss sums a table entry for every 4 bits in 16 bits, which more would overflow.
SHORT_BYTES = SHORT_BITS // 8
_MOST_LEFT_OUT_AFTERWARDS = 512
_BITS_A_TABLE = 4
_CODES_AT_ONCE = 256


def distances(query: np.ndarray, codes: np.ndarray, numbers: np.ndarray | None = None) -> np.ndarray:
    """The bits that differ between the query's planes and those of each code, or of the numbered ones, weighted."""
    total = codes.shape[1] if numbers is None else len(numbers)
    differing = np.empty((len(codes), total, len(query)), np.int32)

    def count(start: int, stop: int) -> None:
        step = stop - start if numbers is None else _CODES_AT_ONCE
        for first, (plane, counts) in product(range(start, stop, step), zip(codes, differing, strict=True)):
            some = slice(first, min(first + step, stop))
            bits = plane[some] if numbers is None else plane.take(numbers[some], axis=0)
            pointers = map(faiss.swig_ptr, (bits, query))
            faiss.hammings(*pointers, len(bits), len(query), bits.shape[1], faiss.swig_ptr(counts[some]))

    threads.parallel_for(total, count, _CODES_AT_ONCE)
    weighted = np.zeros(total, np.int64)
    for own, other in product(range(len(codes)), range(len(query))):
        weighted += differing[own, :, other] << (len(codes) + len(query) - own - other)
    return weighted


def widened(halves: np.ndarray) -> np.ndarray:
    """float16 to float32, several times as fast as NumPy."""
    with _serial():
        return faiss.ScalarQuantizer(halves.shape[1], faiss.ScalarQuantizer.QT_fp16).decode(halves.view(np.uint8))


class ShortIndex:
    """The first `SHORT_BITS` of some codes, which are few enough for each page to be compared with all."""

    def __init__(self, codes: np.ndarray) -> None:
        tables = SHORT_BITS // _BITS_A_TABLE
        entries = signs_of(np.arange(2**_BITS_A_TABLE, dtype=np.uint8)[:, None])[:, :_BITS_A_TABLE]
        self._plain = faiss.IndexPQ(SHORT_BITS, tables, _BITS_A_TABLE, faiss.METRIC_INNER_PRODUCT)
        faiss.copy_array_to_vector(np.tile(entries.ravel(), tables), self._plain.pq.centroids)
        self._plain.is_trained = True
        self._codes = np.ascontiguousarray(codes[:, :SHORT_BYTES])
        self._plain.add_sa_codes(self._codes)
        self._index = faiss.IndexPQFastScan(self._plain)

    def nearest(self, queries: np.ndarray, count: int, without: range = range(0)) -> np.ndarray:
        """For rows like those of `signs_of`, the numbers of the nearest codes, and -1 where there are too few."""
        # faiss's own selectors reach this index only in 1.16, which has no wheel for macOS 14.
        if len(without) > _MOST_LEFT_OUT_AFTERWARDS:
            found = ShortIndex(np.delete(self._codes, without, axis=0)).nearest(queries, count)
            return found + len(without) * (found >= without.start)
        with _serial():
            found = self._index.search(queries, count + len(without))[1]
        is_left_out = (found >= without.start) & (found < without.stop)
        return np.take_along_axis(found, is_left_out.argsort(axis=1, kind="stable")[:, :count], axis=1)


def signs_of(codes: np.ndarray) -> np.ndarray:
    """The first `SHORT_BITS` of each code, as 1 or -1."""
    return np.unpackbits(codes[:, :SHORT_BYTES], axis=1, bitorder="little") * np.float32(2) - 1


@contextmanager
def _serial() -> Iterator[None]:
    """OpenMP's count belongs to the calling thread, which may be the user's."""
    before = faiss.omp_get_max_threads()
    faiss.omp_set_num_threads(1)
    try:
        yield
    finally:
        faiss.omp_set_num_threads(before)
