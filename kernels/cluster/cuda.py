"""Launches the cluster bookkeeping, a warp a row."""

from pathlib import Path

import numpy as np

from ..runtime.arrays import Array, namespace
from ..runtime.cuda import WARP, blocks_for, launch

_SOURCE = Path(__file__).with_name("cluster.cu")
_ROWS_PER_BLOCK = 8


def _for_each_row(name: str, matrix: Array, inputs: list[Array], outputs: list[Array | None]) -> None:
    """Every kernel takes its inputs, the shape of the matrix whose rows it owns, and its outputs."""
    rows, width = matrix.shape
    arguments = [*inputs, np.int64(rows), np.int32(width), *outputs]
    launch(_SOURCE, name, blocks_for(rows, _ROWS_PER_BLOCK), _ROWS_PER_BLOCK * WARP, arguments)


def scale_rows(x: Array, rows: Array, origin: Array, scale: float, scaled: Array, squared_norms: Array) -> None:
    name = "scale_rows<double>" if x.dtype == np.float64 else "scale_rows<float>"
    _for_each_row(name, scaled, [x, rows, origin, np.float64(scale)], [scaled, squared_norms])


def add_rows(x: Array, weights: Array, labels: Array, sums: Array) -> None:
    _for_each_row("add_rows", x, [x, weights, labels], [sums])


def update_means(sums: Array, centers: Array, masses: Array) -> None:
    _for_each_row("update_means", centers, [sums, np.float32(0)], [centers, masses, None, None])


def follow_means(sums: Array, momentum: float, centers: Array, masses: Array, leads: Array, targets: Array) -> None:
    _for_each_row("update_means", centers, [sums, momentum], [centers, masses, leads, targets])


def reassign(
    x: Array, weights: Array, labels: Array, indices: Array, distances: Array, masses: Array, sums: Array
) -> None:
    _for_each_row("reassign", x, [x, weights, labels, indices, distances, masses], [sums])


def bisect(x: Array, labels: Array, centers: Array, halves: Array) -> None:
    farthest = namespace(x).zeros(len(centers), np.uint64)
    _for_each_row("find_farthest", x, [x, labels, centers], [farthest])
    _for_each_row("choose_halves", x, [x, labels, centers, farthest], [halves])
