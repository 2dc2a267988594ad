"""Launches vlad.cu."""

from pathlib import Path

import numpy as np

from ..runtime import cuda
from ..runtime.arrays import Array, namespace

SOURCE = Path(__file__).with_name("vlad.cu")
MOST_CELLS = 8
WARPS_PER_MULTIPROCESSOR = 128
"""Enough to fill the card about three times, which evens out unequal clusters."""


def sum_residuals(descriptors: Array, bounds: Array, codebooks: Array, labels: Array, most_rows: int) -> Array:
    """(pages, books, K * D). Pages of more than `most_rows` rows are left at zero."""
    pages, (books, clusters, dims) = len(bounds) - 1, codebooks.shape
    sums = namespace(descriptors).empty((pages, books, clusters * dims), np.float32)
    each = 4 if dims > 64 and dims % 4 == 0 else 2 if dims > 32 and dims % 2 == 0 else 1
    # More clusters a warp mean fewer passes over the labels, but also fewer warps.
    cells = max(1, min(MOST_CELLS, pages * books * clusters // (WARPS_PER_MULTIPROCESSOR * cuda.multiprocessors())))
    tasks = pages * books * cuda.blocks_for(clusters, cells)
    pages_in = (descriptors, np.int64(len(descriptors)), bounds)
    shape = (np.int32(books), np.int32(clusters), np.int32(dims), np.int32(cells))
    cuda.launch(
        SOURCE,
        f"sum_residuals<{each}>",
        (tasks, cuda.blocks_for(dims, each * cuda.WARP)),
        cuda.WARP,
        (*pages_in, codebooks, *shape, labels, np.int64(most_rows), sums),
    )
    return sums
