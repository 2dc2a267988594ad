"""The k-means iteration, written once for NumPy and CuPy.

Every row keeps its label, and a mini-batch moves its rows' contributions from one cluster's sums to another's. So
centres are exact means at all times, yet they move many times a pass, and the fit needs a fifth of Lloyd's passes.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ...kernels.cluster import stepped_order
from ...kernels.nearest.wide import search
from ...kernels.runtime.arrays import Array, to_host, uses_cuda
from .frame import Frame, Rows
from .partition import Partition
from .split_merge import split_and_merge

# On a GPU a step costs about as much to launch as to run, so steps there are fewer and larger.
_BATCHES_PER_EPOCH = {"cpu": 10, "cuda": 5}
_FEWEST_WORKING_ROWS = {"cpu": 2**15, "cuda": 2**18}
_WORKING_ROWS_PER_CLUSTER = 128
_FEWEST_BATCH_ROWS = 256  # a smaller batch takes as long
_VALUES_PER_BATCH = 2**23
_FEWEST_STEPS_COUNTED = 10  # for an epoch, so that one idle epoch of large batches ends a default fit
_LOOK_AHEAD = 0.4  # in epochs; from about 0.8 the centres oscillate
_WIDE = 100
"""In more dimensions, a mean of a few rows is far nearer to every row than a single row is, and would draw them all."""
_MOST_TIMES_EXPLAINED = 10
"""In many dimensions most of the inertia is noise, so gains are measured against this multiple of what is explained."""
_GOLDEN_SECTION = (math.sqrt(5) - 1) / 2


@dataclass(frozen=True)
class Settings:
    """The estimator's parameters of the same names. `merge` lets clusters that are not empty be relocated."""

    max_iter: int
    batch_size: int | None
    tol: float
    min_improvement: float
    max_no_improvement: int | None
    merge: bool
    verbose: bool


class Clustering(NamedTuple):
    centers: np.ndarray
    masses: np.ndarray
    epochs: int
    steps: int


Start = Callable[[Frame, Rows], Array]
"""Chooses the first centres, in the frame's coordinates, given rows in scattered order."""


def fit(frame: Frame, n_clusters: int, starts: Sequence[Start], settings: Settings, offset: float) -> Clustering:
    """Converges on a working set from each start, then adds all other rows to the best result in one pass."""
    order = scattered_order(frame, offset)
    size = max(_WORKING_ROWS_PER_CLUSTER * n_clusters, _FEWEST_WORKING_ROWS[_hardware(frame.x)])
    size = size if frame.is_even and len(order) > 2 * size else len(order)
    rows = frame.rows(order[:size])
    runs = (_converge(Partition(rows, start(frame, rows)), rows, settings) for start in starts)
    inertia, partition, epochs, steps = min(runs, key=lambda run: run[0])
    if frame.is_too_coarse(inertia / float(partition.masses.sum())):
        return fit(frame.in_float64(), n_clusters, starts, settings, offset)
    done, largest_batch = size, max(size, _VALUES_PER_BATCH // rows.x.shape[1])
    while done < len(order):
        batch = order[done : done + min(done, largest_batch)]  # centres that hold more rows move more slowly
        partition.absorb(frame.rows(batch))
        done, steps = done + len(batch), steps + 1
    return _clustering(frame, partition, epochs, steps)


def extend(frame: Frame, n_clusters: int, merge: bool) -> Clustering:
    """One step of a stream. The frame's first rows are the centres so far, each weighted by all that it stands for."""
    xp = frame.xp
    rows = frame.rows(xp.arange(len(frame.x)))
    partition = Partition(rows, rows.x[:n_clusters])
    nearest, _ = search(rows.x[n_clusters:], partition.centers, 1)
    partition.assign(xp.concatenate([xp.arange(n_clusters), nearest.ravel()]))
    if n_clusters > 1:
        split_and_merge(partition, merge)
    # The centres so far are at no distance from themselves, so only the new rows say how fine the clusters are.
    if frame.is_too_coarse(partition.inertia() / max(1.0, float(rows.weights[n_clusters:].sum()))):
        return extend(frame.in_float64(), n_clusters, merge)
    return _clustering(frame, partition, 1, 1)


def scattered_order(frame: Frame, offset: float) -> Array:
    """The rows that have weight, in steps of the golden section from `offset`, a share of their number.

    Any run of this order is spread evenly over the data, however they are sorted, and it costs far less than a shuffle.
    """
    weighted = None if frame.weights is None else frame.xp.flatnonzero(frame.weights)
    count = len(frame.x if weighted is None else weighted)
    step = round(count * _GOLDEN_SECTION)
    while math.gcd(step, count) != 1:
        step += 1
    order = stepped_order(frame.x, count, int(offset * count), step)
    return order if weighted is None else weighted[order]


def _clustering(frame: Frame, partition: Partition, epochs: int, steps: int) -> Clustering:
    return Clustering(frame.outward(partition.centers), to_host(partition.masses) / frame.weight_scale, epochs, steps)


def _hardware(x: Array) -> str:
    return "cuda" if uses_cuda(x) else "cpu"


def _converge(partition: Partition, rows: Rows, settings: Settings) -> tuple[float, Partition, int, int]:
    if len(partition.centers) == 1:
        partition.assign(partition.xp.zeros(len(rows.x), np.int64))
        return partition.inertia(), partition, 1, 1
    share = math.ceil(len(rows.x) / _BATCHES_PER_EPOCH[_hardware(rows.x)])
    size = settings.batch_size or max(share, _FEWEST_BATCH_ROWS)
    batches = [slice(first, first + size) for first in range(0, len(rows.x), size)]
    lag = _LOOK_AHEAD * len(batches)
    least_shift = settings.tol and settings.tol * float(rows.x.var(axis=0).mean())
    inertia, idle_steps, is_relocating = math.inf, 0, True
    for epoch in range(1, settings.max_iter + 1):
        centers_before, inertia_before = partition.centers.copy() if least_shift else None, inertia
        if epoch == 1:
            for batch in [slice(None)] if rows.x.shape[1] > _WIDE else batches:
                partition.join(batch)
        else:
            for batch in batches:
                partition.improve(batch, momentum=lag / (lag + 1))
        inertia = partition.inertia()
        yardstick = min(inertia, _MOST_TIMES_EXPLAINED * max(0, partition.sum_of_squares - inertia))
        goal = inertia_before - settings.min_improvement * yardstick
        if is_relocating or inertia >= goal or epoch == settings.max_iter:  # while it helps, and before stopping
            is_relocating = split_and_merge(partition, settings.merge)
            inertia = partition.inertia() if is_relocating else inertia
        if settings.verbose:
            total = partition.sum_of_squares or 1
            print(f"Epoch {epoch}: the inertia is {inertia / total:.6f} of the total variance")
        if lag and inertia > inertia_before:  # the look-ahead overshot, as it can between groups far apart
            lag = 0
            continue
        improved = inertia < goal
        idle_steps = 0 if improved else idle_steps + max(len(batches), _FEWEST_STEPS_COUNTED)
        if not improved and settings.max_no_improvement is not None and idle_steps >= settings.max_no_improvement:
            break
        if least_shift and ((partition.centers - centers_before) ** 2).sum() <= least_shift:
            break
    return inertia, partition, epoch, epoch * len(batches)
