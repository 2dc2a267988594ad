"""Everything that faiss does. It runs serially on the kernels' threads, since a second pool would fight them."""

from collections.abc import Iterator
from contextlib import contextmanager

import faiss
import numpy as np

from ..kernels.runtime import threads
from .codes import packed

SHORT_BITS = 1024  # faiss sums a table entry for every 4 bits in 16 bits, which more would overflow.
SHORT_BYTES = SHORT_BITS // 8
_BITS_A_TABLE = 4
_CODES_AT_ONCE = 2048


def distances(query: np.ndarray, codes: np.ndarray) -> np.ndarray:
    """From a rotated query to every code; smaller is nearer. The query keeps two bits an entry, a sign and a size."""
    planes = packed(np.stack([query, query - np.sign(query) * query.std()]))
    differing = np.empty((len(codes), len(planes)), np.int32)

    def count(start: int, stop: int) -> None:
        some, counts = faiss.swig_ptr(codes[start:stop]), faiss.swig_ptr(differing[start:stop])
        faiss.hammings(some, faiss.swig_ptr(planes), stop - start, len(planes), codes.shape[1], counts)

    threads.parallel_for(len(codes), count, _CODES_AT_ONCE)
    return 2 * differing[:, 0] + differing[:, 1]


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
        self._plain.add_sa_codes(np.ascontiguousarray(codes[:, :SHORT_BYTES]))
        self._index = faiss.IndexPQFastScan(self._plain)

    def nearest(self, queries: np.ndarray, count: int, without: range = range(0)) -> np.ndarray:
        """For rows like those of `signs_of`, the numbers of the nearest codes, and -1 where there are too few."""
        left_out = faiss.IDSelectorRange(without.start, without.stop)
        options = faiss.SearchParameters(sel=faiss.IDSelectorNot(left_out)) if without else None
        with _serial():
            return self._index.search(queries, count, params=options)[1]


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
