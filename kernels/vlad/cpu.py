"""Residual sums. A thread owns whole pages and adds their rows in order, to every codebook while the row is in cache."""

import numpy as np

from ..runtime import simd
from ..runtime.jit import kernel
from ..runtime.threads import parallel_for

LANES = simd.LANES
VALUES_PER_GRAIN = 2**19


def sum_residuals(
    descriptors: np.ndarray, bounds: np.ndarray, codebooks: np.ndarray, labels: np.ndarray, most_rows: int
) -> np.ndarray:
    """(pages, books, K * D). Pages of more than `most_rows` rows are left at zero."""
    pages, (books, clusters, dims) = len(bounds) - 1, codebooks.shape
    sums = np.empty((pages, books, clusters * dims), np.float32)
    values_a_page = codebooks.size + int(bounds[-1] - bounds[0]) * books * dims // max(pages, 1)
    parallel_for(
        pages,
        lambda start, stop: _sum_residuals(descriptors, bounds, start, stop, codebooks, labels, most_rows, sums),
        grain=max(1, VALUES_PER_GRAIN // values_a_page),
    )
    return sums


@kernel
def _sum_residuals(
    descriptors: np.ndarray,
    bounds: np.ndarray,
    first_page: int,
    end_page: int,
    codebooks: np.ndarray,
    labels: np.ndarray,
    most_rows: int,
    sums: np.ndarray,
) -> None:
    books, clusters, dims = codebooks.shape
    whole = dims - dims % LANES
    for page in range(first_page, end_page):
        sums[page] = 0
        if bounds[page + 1] - bounds[page] > most_rows:
            continue
        for row in range(bounds[page], bounds[page + 1]):
            for book in range(books):
                label = labels[book, row]
                center_at = (book * clusters + label) * dims
                sum_at = page * codebooks.size + center_at
                for dim in range(0, whole, LANES):
                    residual = simd.load(descriptors, row * dims + dim, LANES)
                    residual -= simd.load(codebooks, center_at + dim, LANES)
                    simd.store(sums, sum_at + dim, simd.load(sums, sum_at + dim, LANES) + residual)
                for dim in range(whole, dims):
                    sums[page, book, label * dims + dim] += descriptors[row, dim] - codebooks[book, label, dim]
