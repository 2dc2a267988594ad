"""Launches nearest.cu."""

from pathlib import Path

import numpy as np

from ..runtime import cuda
from ..runtime.arrays import Array, namespace

SOURCE = Path(__file__).with_name("nearest.cu")
SPAN = 32
SEARCH_WARPS = 4
PLAIN_THREADS = 256
UNSETTLED = -1
STRIPS_BY_SPANS = {1: 4, 2: 4, 3: 2, 4: 2, 5: 1, 6: 1, 7: 1, 8: 1}
"""Tiles of 16 points whose fragments a warp holds in registers. Wider points are read from memory."""
SPILLED_STRIPS = 4
GROUP = 8
MOST_CENTERS_UNGROUPED = 512


def search(points: Array, books: Array, indices: Array, distances: Array | None) -> Array:
    """Fills `indices` and `distances`, (books, points, k). Returns a flag on the device: was any input not finite?"""
    xp = namespace(points)
    (count, dims), (book_count, clusters, _) = points.shape, books.shape
    status = xp.zeros(3, np.int32)
    problem = (points, np.int64(count), books, np.int32(book_count), np.int32(clusters), np.int32(dims))
    result_type = f"{indices.shape[2]}, {'int' if indices.dtype == np.int32 else 'long long'}"
    if cuda.has_tensor_cores():
        _search_by_bounds(problem, result_type, status, indices, distances)
    else:
        indices.fill(UNSETTLED)
    slots = count * book_count
    share = min(2048, cuda.blocks_for(slots, 8 * cuda.multiprocessors()))
    arguments = (*problem, np.int32(share), status, indices, distances)
    cuda.launch(SOURCE, f"search_all<{result_type}>", cuda.blocks_for(slots, share), PLAIN_THREADS, arguments, 4 * share)
    return status[:1]


def _search_by_bounds(
    problem: tuple[Array, ...], result_type: str, status: Array, indices: Array, distances: Array | None
) -> None:
    points, count, books, book_count, clusters, dims = problem
    xp = namespace(points)
    spans = cuda.blocks_for(int(dims), SPAN)
    resident = spans in STRIPS_BY_SPANS
    strips = STRIPS_BY_SPANS.get(spans, SPILLED_STRIPS)
    # Groups save comparisons and cost measurements, which pays for many narrow centres only.
    group = GROUP if clusters > MOST_CENTERS_UNGROUPED * spans * spans else 1
    tiles_a_round = group // 2 if group > 1 else 1 if resident else 4
    tiles = tiles_a_round * cuda.blocks_for(int(clusters), 8 * tiles_a_round)
    # Rounding both factors to half precision moves a squared distance by at most 2^-10 (|x|^2 + |c|^2).
    slack = np.float32(2.0**-10 + (int(dims) + 64) * 2.0**-22)

    origin = xp.empty(int(dims), np.float32)
    total_centers = book_count * clusters
    grid = (min(cuda.blocks_for(int(total_centers), 32), 256), spans)
    cuda.launch(SOURCE, "find_frame", grid, 256, (points, count, books, total_centers, dims, origin, status))

    fragments = xp.empty((int(book_count), tiles, spans, cuda.WARP, 4), np.uint32)
    norms = xp.empty((int(book_count), tiles, 8), np.float32)
    frame = (slack, origin, status, fragments, norms)
    arguments = (books, clusters, dims, np.int32(group), *frame)
    cuda.launch(SOURCE, "pack_centers", (tiles, int(book_count)), cuda.WARP, arguments)

    block_rows = 16 * strips * SEARCH_WARPS
    blocks = cuda.blocks_for(int(count), block_rows)
    spill = None if resident else xp.empty((blocks * block_rows, spans * SPAN), np.float16)
    books_apart = resident and blocks < 4 * cuda.multiprocessors()  # few points would leave the card idle
    cuda.launch(
        SOURCE,
        f"search<{spans if resident else 0}, {strips}, {group}, {result_type}>",
        (blocks, int(book_count) if books_apart else 1),
        cuda.WARP * SEARCH_WARPS,
        (*problem, np.int32(tiles), *frame, spill, indices, distances),
    )
