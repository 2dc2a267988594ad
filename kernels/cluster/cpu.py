"""Cluster bookkeeping in Numba. Only the gather, which waits on memory, is worth more than one thread."""

import numpy as np

from ..runtime import simd
from ..runtime.jit import inline, kernel
from ..runtime.threads import parallel_for

LANES = simd.LANES
_VALUES_PER_GRAIN = 2**17
_ROWS_AT_ONCE = 64


def origin_and_reach(x: np.ndarray, step: int) -> tuple[np.ndarray, float]:
    # Only float64 can hold columns whose offsets differ by more than the sums resolve; one range is quicker.
    low, high = _column_ranges(x) if x.dtype == np.float64 else (x.min(), x.max())
    with np.errstate(invalid="ignore"):
        origin = x[::step].mean(axis=0, dtype=np.float64)
        return origin, float(np.maximum(high - origin, origin - low).max())


def _column_ranges(x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """NumPy reduces short rows slowly, so they are first joined into long ones."""
    whole, width = len(x) - len(x) % _ROWS_AT_ONCE, x.shape[1]
    if whole:
        joined = x[:whole].reshape(-1, _ROWS_AT_ONCE * width)
        x = np.concatenate([joined.min(axis=0).reshape(-1, width), joined.max(axis=0).reshape(-1, width), x[whole:]])
    return x.min(axis=0), x.max(axis=0)


@kernel
def step_through(first: int, step: int, order: np.ndarray) -> None:
    count = len(order)
    at, step = first % count, step % count
    for position in range(count):
        order[position] = at
        at += step - count if at + step >= count else step


@kernel
def _scale_rows(x: np.ndarray, rows: np.ndarray, origin: np.ndarray, scale: float, scaled: np.ndarray) -> None:
    for position, row in enumerate(rows):
        for column in range(x.shape[1]):
            scaled[position, column] = (x[row, column] - origin[column]) * scale


def scale_rows(x: np.ndarray, rows: np.ndarray, origin: np.ndarray, scale: float, scaled: np.ndarray) -> None:
    def work(start: int, stop: int) -> None:
        _scale_rows(x, rows[start:stop], origin, scale, scaled[start:stop])

    parallel_for(len(rows), work, 1 + _VALUES_PER_GRAIN // x.shape[1])


@kernel
def sum_of_squares(x: np.ndarray, weights: np.ndarray | None) -> float:
    totals = np.zeros(x.shape[1])  # one a column, so that they fill vectors
    for row in range(len(x)):
        weight = 1.0 if weights is None else weights[row]
        for column in range(x.shape[1]):
            totals[column] += weight * np.float64(x[row, column]) ** 2
    return totals.sum()


@kernel
def explain_squares(sums: np.ndarray, squares: np.ndarray) -> None:
    width = sums.shape[1] - 1
    for cluster in range(len(sums)):
        squared = 0.0
        for column in range(width):
            squared += np.float64(sums[cluster, column]) ** 2
        squares[cluster] = squared / max(sums[cluster, width], 1)


@inline
def _add_row(x: np.ndarray, row: int, weight: float, sums: np.ndarray, cluster: int) -> None:
    width = x.shape[1]
    for column in range(width):
        sums[cluster, column] += sums.dtype.type(weight * x[row, column])
    sums[cluster, width] += sums.dtype.type(weight)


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


@kernel
def follow_means(
    sums: np.ndarray, momentum: float, centers: np.ndarray, masses: np.ndarray, leads: np.ndarray, targets: np.ndarray
) -> None:
    before = centers.copy()
    update_means(sums, centers, masses)
    for cluster in range(len(centers)):
        for column in range(centers.shape[1]):
            at = cluster, column
            leads[at] = momentum * (leads[at] + (centers[at] - before[at]))
            targets[at] = centers[at] + leads[at]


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
        new = second if masses[second] > 0 and second_cost < first_cost else first
        if new != old:
            labels[row] = new
            _add_row(x, row, weight, sums, new)
            _add_row(x, row, -weight, sums, old)


@inline
def _dot_about(centers: np.ndarray, cluster: int, x: np.ndarray, row: int, other_row: int) -> float:
    width = x.shape[1]
    whole, products = width - width % LANES, simd.splat(x.dtype.type(0), LANES)
    for column in range(0, whole, LANES):
        center = simd.load(centers, cluster * width + column, LANES)
        own, other = simd.load(x, row * width + column, LANES), simd.load(x, other_row * width + column, LANES)
        products = simd.fma(own - center, other - center, products)
    product = simd.total(products)
    for column in range(whole, width):
        product += (x[row, column] - centers[cluster, column]) * (x[other_row, column] - centers[cluster, column])
    return product


@kernel
def bisect(
    x: np.ndarray,
    weights: np.ndarray,
    labels: np.ndarray,
    centers: np.ndarray,
    halves: np.ndarray,
    far_sums: np.ndarray,
) -> None:
    reach = np.zeros(len(centers), x.dtype)
    farthest = np.empty(len(centers), np.int64)
    for row in range(len(x)):
        cluster = labels[row]
        squared = _dot_about(centers, cluster, x, row, row)
        if squared >= reach[cluster]:
            reach[cluster], farthest[cluster] = squared, row
    for row in range(len(x)):
        cluster = labels[row]
        is_far = _dot_about(centers, cluster, x, row, farthest[cluster]) > 0
        halves[row] = 2 * cluster + is_far
        if is_far:
            _add_row(x, row, weights[row], far_sums, cluster)


@kernel
def split_gains(sums: np.ndarray, far_sums: np.ndarray, gains: np.ndarray) -> None:
    width = sums.shape[1] - 1
    for cluster in range(len(sums)):
        whole, far = sums[cluster], far_sums[cluster]
        near_mass, far_mass = np.float64(whole[width] - far[width]), np.float64(far[width])
        gains[cluster] = 0
        if near_mass > 0 and far_mass > 0:
            squared = 0.0
            for column in range(width):
                squared += ((whole[column] - far[column]) / near_mass - far[column] / far_mass) ** 2
            gains[cluster] = squared * near_mass * far_mass / (near_mass + far_mass)


def regroup(
    halves: np.ndarray,
    sums: np.ndarray,
    far_sums: np.ndarray,
    destinations: np.ndarray,
    labels: np.ndarray,
    new_sums: np.ndarray,
) -> None:
    labels[:] = destinations[halves]
    _add_sums(sums - far_sums, destinations[::2].copy(), new_sums)
    _add_sums(far_sums, destinations[1::2].copy(), new_sums)


@kernel
def _add_sums(parts: np.ndarray, destinations: np.ndarray, sums: np.ndarray) -> None:
    for part in range(len(parts)):
        for column in range(parts.shape[1]):
            sums[destinations[part], column] += parts[part, column]
