"""Marks a row's starts of ink in a vectorised pass, and reads the marks eight at a time, since most are empty."""

import numpy as np

from ..runtime.jit import kernel
from ..runtime.threads import parallel_for
from . import LONGEST

_ROWS_PER_GRAIN = 512
_WORD = 8


def count_distances(image: np.ndarray) -> np.ndarray:
    def work(first: int, last: int) -> np.ndarray:
        counts = np.zeros(LONGEST + 1, np.int64)  # The last takes the longer distances and each row's first start.
        words = np.zeros(image.shape[1] // _WORD + 1, np.uint64)
        _count(image[first:last], words, words.view(np.uint8), np.empty(words.nbytes + 1, np.int64), counts)
        return counts[:LONGEST]

    return sum(parallel_for(len(image), work, _ROWS_PER_GRAIN), np.zeros(LONGEST, np.int64))


@kernel
def _count(rows: np.ndarray, words: np.ndarray, marks: np.ndarray, starts: np.ndarray, counts: np.ndarray) -> None:
    width = rows.shape[1]
    starts[0] = -LONGEST
    for y in range(len(rows)):
        before, row = rows[y], rows[y, 1:]
        for x in range(width - 1):
            marks[x] = np.uint8(before[x] & ~row[x]) >> 7
        found = np.uint64(1)
        for word in range(len(words)):
            if words[word]:
                for x in range(word * _WORD, (word + 1) * _WORD):
                    starts[found] = x
                    found += np.uint64(marks[np.uint64(x)])
        for start in range(1, np.int64(found)):
            counts[min(starts[start] - starts[start - 1], LONGEST)] += 1
