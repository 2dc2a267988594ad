"""A thread owns one page and codebook at a time. It sorts the rows by cluster, and solves each cluster in cache."""

import numpy as np

from ..runtime.jit import kernel
from ..runtime.ridge import WIDTH, add_row, solve_ridge
from ..runtime.threads import parallel_for
from . import TOLERANCE


def pool(
    descriptors: np.ndarray,
    bounds: np.ndarray,
    codebooks: np.ndarray,
    labels: np.ndarray,
    ridge: float,
    pooled: np.ndarray,
) -> None:
    def work(start: int, stop: int) -> None:
        for task in range(start, stop):
            page, book = divmod(task, len(codebooks))
            rows = slice(bounds[page], bounds[page + 1])
            _pool(descriptors[rows], codebooks[book], labels[book, rows], ridge, pooled[page, book])

    parallel_for(len(pooled) * len(codebooks), work)


@kernel
def _pool(page: np.ndarray, centers: np.ndarray, labels: np.ndarray, ridge: float, pooled: np.ndarray) -> None:
    clusters, dims = centers.shape
    ends, order = np.zeros(clusters + 1, np.int64), np.empty(len(page), np.int64)
    for label in labels:
        ends[label + 1] += 1
    most = 0
    for cluster in range(clusters):
        most = max(most, ends[cluster + 1])
        ends[cluster + 1] += ends[cluster]
    for row in range(len(page)):  # this turns each cluster's start into its end
        order[ends[labels[row]]] = row
        ends[labels[row]] += 1

    width = dims + -dims % WIDTH
    residuals, costs, rows = np.zeros((most, width), np.float32), np.full(most, 1 / ridge), np.arange(most)
    for cluster in range(clusters):
        members, sums = order[ends[cluster - 1] if cluster else 0 : ends[cluster]], np.zeros(width)
        for i in range(len(members)):
            for dim in range(dims):
                residuals[i, dim] = page[members[i], dim] - centers[cluster, dim]
            add_row(residuals, i, costs[i], sums)
        solution = solve_ridge(residuals, costs, rows[: len(members)], sums, TOLERANCE)
        for dim in range(dims):
            pooled[cluster * dims + dim] = solution[dim]
