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
STRIPS_BY_SPANS = {1: 4, 2: 4, 3: 2, 4: 2, 5: 2, 6: 2, 7: 1, 8: 1}
"""Tiles of 16 points whose fragments a warp holds in registers. Wider points are read from memory."""
SPILLED_STRIPS = 4
GROUP = 8
GROUPED_STRIPS = 2
MOST_CENTERS_UNGROUPED = 512


def search(points: Array, books: Array, indices: Array, distances: Array | None) -> Array:
    """Fills `indices` and `distances`, (books, points, k). Returns a flag on the device: was any input not finite?"""
    xp = namespace(points)
    (count, dims), (book_count, clusters, _) = points.shape, books.shape
    problem = (points, np.int64(count), books, np.int32(book_count), np.int32(clusters))
    result_type = f"{indices.shape[2]}, {'int' if indices.dtype == np.int32 else 'long long'}"
    if cuda.has_tensor_cores():
        status = _search_by_bounds(problem, result_type, indices, distances)
    else:
        status = xp.zeros(2, np.int32)
        indices.fill(UNSETTLED)
    slots = count * book_count
    share = min(8192, cuda.blocks_for(slots, 4 * cuda.multiprocessors()))
    cuda.launch(
        SOURCE,
        f"search_all<{dims}, {result_type}>",
        cuda.blocks_for(slots, share),
        PLAIN_THREADS,
        (*problem, np.int32(share), status, indices, distances),
        shared_bytes=4 * share,
    )
    return status[:1]


def _search_by_bounds(problem: tuple[Array, ...], result_type: str, indices: Array, distances: Array | None) -> Array:
    points, _, books, _, _ = problem
    (count, dims), (book_count, clusters, _) = points.shape, books.shape
    xp = namespace(points)
    spans = cuda.blocks_for(dims, SPAN)
    resident = spans in STRIPS_BY_SPANS
    # Groups save comparisons and cost measurements, which pays for many narrow centres only.
    group = GROUP if spans <= 2 and clusters > MOST_CENTERS_UNGROUPED * spans else 1
    strips = GROUPED_STRIPS if group > 1 else STRIPS_BY_SPANS.get(spans, SPILLED_STRIPS)
    tiles_a_round = 4 if not resident else max(1, group // 2)
    tiles = tiles_a_round * cuda.blocks_for(clusters, 8 * tiles_a_round)
    # Rounding both factors to half precision moves a squared distance by at most 2^-10 (|x|^2 + |c|^2).
    slack = np.float32(2.0**-10 + (dims + 64) * 2.0**-22)

    padded_tiles = book_count * tiles + tiles_a_round
    origin, status = xp.empty(spans * SPAN, np.float32), xp.empty(2, np.int32)
    fragments, norms = xp.empty((padded_tiles, spans, 32, 4), np.uint32), xp.empty((padded_tiles, 16), np.float32)
    frame = (slack, origin, status, fragments, norms)
    arguments = (points, books, np.int32(clusters), np.int32(dims), np.int32(group), *frame)
    cuda.launch(SOURCE, "pack_centers", (tiles, book_count), cuda.WARP, arguments)

    block_rows = 16 * strips * SEARCH_WARPS
    blocks = cuda.blocks_for(count, block_rows)
    spill = None if resident else xp.empty((blocks * block_rows, spans * SPAN), np.float16)
    books_apart = resident and blocks < 4 * cuda.multiprocessors()  # few points would leave the card idle
    cuda.launch(
        SOURCE,
        f"search<{dims}, {strips}, {group}, {result_type}>",
        (blocks, book_count if books_apart else 1),
        cuda.WARP * SEARCH_WARPS,
        (*problem, np.int32(tiles), *frame, spill, indices, distances),
    )
    return status
