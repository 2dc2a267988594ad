"""Cluster bookkeeping in Numba. Only the gather, which waits on memory, is worth more than one thread."""

import numpy as np

from ..runtime.jit import inline, kernel
from ..runtime.threads import parallel_for

_ROWS_PER_GRAIN = 4096


@kernel
def _scale_rows(
    x: np.ndarray, rows: np.ndarray, origin: np.ndarray, scale: float, scaled: np.ndarray, squared_norms: np.ndarray
) -> None:
    for position, row in enumerate(rows):
        for column in range(x.shape[1]):
            scaled[position, column] = (x[row, column] - origin[column]) * scale
    for position in range(len(rows)):
        squared = 0.0
        for column in range(x.shape[1]):
            squared += np.float64(scaled[position, column]) ** 2
        squared_norms[position] = squared


def scale_rows(
    x: np.ndarray, rows: np.ndarray, origin: np.ndarray, scale: float, scaled: np.ndarray, squared_norms: np.ndarray
) -> None:
    def work(start: int, stop: int) -> None:
        _scale_rows(x, rows[start:stop], origin, scale, scaled[start:stop], squared_norms[start:stop])

    parallel_for(len(rows), work, _ROWS_PER_GRAIN)


@inline
def _add_row(x: np.ndarray, row: int, weight: float, sums: np.ndarray, cluster: int) -> None:
    width = x.shape[1]
    for column in range(width):
        sums[cluster, column] += np.int64(weight * x[row, column])
    sums[cluster, width] += np.int64(weight)


@kernel
def add_rows(x: np.ndarray, weights: np.ndarray, labels: np.ndarray, sums: np.ndarray) -> None:
    for row in range(len(x)):
        _add_row(x, row, weights[row], sums, labels[row])


@kernel
def update_means(sums: np.ndarray, centers: np.ndarray, masses: np.ndarray) -> None:
    width = centers.shape[1]
    for cluster in range(len(sums)):
        mass = masses[cluster] = np.float64(sums[cluster, width])
        if mass > 0:
            for column in range(width):
                centers[cluster, column] = sums[cluster, column] / mass


def follow_means(
    sums: np.ndarray, momentum: float, centers: np.ndarray, masses: np.ndarray, leads: np.ndarray, targets: np.ndarray
) -> None:
    before = centers.copy()
    update_means(sums, centers, masses)
    leads[:] = momentum * (leads + (centers - before))
    np.add(centers, leads, out=targets)


@inline
def _cost(distance: float, mass: float, weight: float, is_member: bool) -> float:
    squared = np.float64(distance) ** 2
    if not is_member:
        return squared * mass / (mass + weight)
    return squared * mass / (mass - weight) if mass > weight else 0.0


@kernel
def reassign(
    x: np.ndarray,
    weights: np.ndarray,
    labels: np.ndarray,
    indices: np.ndarray,
    distances: np.ndarray,
    masses: np.ndarray,
    sums: np.ndarray,
) -> None:
    for row in range(len(x)):
        weight, old, first, second = weights[row], labels[row], indices[row, 0], indices[row, 1]
        first_cost = _cost(distances[row, 0], masses[first], weight, first == old)
        second_cost = _cost(distances[row, 1], masses[second], weight, second == old)
        new = second if old >= 0 and masses[second] > 0 and second_cost < first_cost else first
        if new != old:
            labels[row] = new
            _add_row(x, row, weight, sums, new)
            if old >= 0:
                _add_row(x, row, -weight, sums, old)


@inline
def _dot_about(center: np.ndarray, a: np.ndarray, b: np.ndarray) -> np.float32:
    product = np.float32(0)
    for column in range(len(center)):
        product += (a[column] - center[column]) * (b[column] - center[column])
    return product


@kernel
def bisect(x: np.ndarray, labels: np.ndarray, centers: np.ndarray, halves: np.ndarray) -> None:
    reach = np.zeros(len(centers), np.float32)
    farthest = np.empty_like(centers)
    for row in range(len(x)):
        cluster = labels[row]
        squared = _dot_about(centers[cluster], x[row], x[row])
        if squared >= reach[cluster]:
            reach[cluster] = squared
            for column in range(x.shape[1]):
                farthest[cluster, column] = x[row, column]
    for row in range(len(x)):
        cluster = labels[row]
        halves[row] = 2 * cluster + (_dot_about(centers[cluster], x[row], farthest[cluster]) > 0)
