"""Marks a row's starts of ink in a vectorised pass, and reads the marks eight at a time, since most are empty."""

import numpy as np

from ..runtime.jit import kernel
from ..runtime.threads import parallel_for
from . import LONGEST

_ROWS_PER_GRAIN = 512
_WORD = 8


def count_distances(image: np.ndarray) -> np.ndarray:
    parts = [np.zeros(LONGEST, np.int64)]
    parallel_for(len(image), lambda first, last: parts.append(_count(image[first:last])), _ROWS_PER_GRAIN)
    return np.sum(parts, axis=0)


@kernel
def _count(rows: np.ndarray) -> np.ndarray:
    width = rows.shape[1]
    counts = np.zeros(LONGEST + 1, np.int64)  # The last takes the longer distances and each row's first start.
    marks = np.zeros((width + _WORD) // _WORD * _WORD, np.uint8)
    words, starts = marks.view(np.uint64), np.empty(len(marks) + 1, np.int64)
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
    return counts[:LONGEST]
