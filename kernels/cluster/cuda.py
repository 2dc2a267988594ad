"""Launches the cluster bookkeeping, eight lanes a row."""

from pathlib import Path

import numpy as np

from ..runtime.arrays import Array, namespace, to_host
from ..runtime.cuda import WARP, blocks_for, launch, multiprocessors

_SOURCE = Path(__file__).with_name("cluster.cu")
_THREADS = 256
_ROWS_PER_BLOCK = _THREADS // 8
_BLOCKS_PER_MULTIPROCESSOR = 8


def _for_each_row(
    name: str, shape: tuple[int, int], inputs: list[Array], outputs: list[Array | None], blocks: int | None = None
) -> None:
    """These kernels take their inputs, the shape of the matrix whose rows they own, and their outputs."""
    arguments = [*inputs, np.int64(shape[0]), np.int32(shape[1]), *outputs]
    launch(_SOURCE, name, blocks or blocks_for(shape[0], _ROWS_PER_BLOCK), _THREADS, arguments)


def _over_all_rows(name: str, x: Array, inputs: list[Array]) -> np.ndarray:
    """The result of each block of a kernel whose blocks take turns at the rows."""
    blocks = min(blocks_for(len(x), _ROWS_PER_BLOCK), _BLOCKS_PER_MULTIPROCESSOR * multiprocessors())
    results = namespace(x).empty(blocks, np.float64)
    _for_each_row(name, x.shape, [x, *inputs], [results], blocks)
    return to_host(results)


def _shape_of_means(sums: Array) -> tuple[int, int]:
    return len(sums), sums.shape[1] - 1


def _precision(x: Array) -> str:
    return "double" if x.dtype == np.float64 else "float"


def origin_and_reach(x: Array, step: int) -> tuple[Array, float]:
    count, width = x.shape
    origin = namespace(x).empty(width, np.float64)
    arguments = (x, np.int64(step), np.int64(count), np.int32(width), origin)
    launch(_SOURCE, f"find_origin<{_precision(x)}>", blocks_for(width, WARP), WARP * WARP, arguments)
    return origin, float(_over_all_rows(f"find_reach<{_precision(x)}>", x, [origin]).max())


def step_through(first: int, step: int, order: Array) -> None:
    arguments = (np.int64(first), np.int64(step), np.int64(len(order)), order)
    launch(_SOURCE, "step_through", blocks_for(len(order), _THREADS), _THREADS, arguments)


def scale_rows(x: Array, rows: Array, origin: Array, scale: float, scaled: Array) -> None:
    _for_each_row(f"scale_rows<{_precision(x)}>", scaled.shape, [x, rows, origin, np.float64(scale)], [scaled])


def sum_of_squares(x: Array, weights: Array | None) -> float:
    return float(_over_all_rows("sum_squares", x, [weights]).sum())


def explain_squares(sums: Array, squares: Array) -> None:
    _for_each_row("explain_squares", _shape_of_means(sums), [sums], [squares])


def add_rows(x: Array, weights: Array, labels: Array, sums: Array) -> None:
    _for_each_row("add_rows", x.shape, [x, weights, labels], [sums])


def update_means(sums: Array, centers: Array, masses: Array) -> None:
    follow_means(sums, np.float32(0), centers, masses, None, None)


def follow_means(
    sums: Array, momentum: np.float32, centers: Array, masses: Array, leads: Array, targets: Array
) -> None:
    blocks = blocks_for(centers.size, _THREADS)
    _for_each_row("update_means", centers.shape, [sums, momentum], [centers, masses, leads, targets], blocks)


def reassign(
    x: Array, weights: Array, labels: Array, indices: Array, distances: Array, masses: Array, sums: Array
) -> None:
    _for_each_row("reassign", x.shape, [x, weights, labels, indices, distances, masses], [sums])


def bisect(x: Array, weights: Array, labels: Array, centers: Array, halves: Array, far_sums: Array) -> None:
    farthest = namespace(x).zeros(len(centers), np.uint64)
    _for_each_row("find_farthest", x.shape, [x, labels, centers], [farthest])
    _for_each_row("choose_halves", x.shape, [x, weights, labels, centers, farthest], [halves, far_sums])


def split_gains(sums: Array, far_sums: Array, gains: Array) -> None:
    _for_each_row("split_gains", _shape_of_means(sums), [sums, far_sums], [gains])


def regroup(halves: Array, sums: Array, far_sums: Array, destinations: Array, labels: Array, new_sums: Array) -> None:
    arguments = (halves, destinations, np.int64(len(halves)), labels)
    launch(_SOURCE, "regroup_rows", blocks_for(len(halves), _THREADS), _THREADS, arguments)
    _for_each_row("regroup_sums", _shape_of_means(sums), [sums, far_sums, destinations], [new_sums])
