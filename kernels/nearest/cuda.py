"""Launches few.cu for codebooks that fit in shared memory, and nearest.cu for all others."""

from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ..runtime import cuda
from ..runtime.arrays import Array, namespace

SOURCE = Path(__file__).with_name("nearest.cu")
FEW_SOURCE = Path(__file__).with_name("few.cu")
SPAN = 32
TILE = 8
SEARCH_WARPS = 4
PLAIN_THREADS = 256
UNSETTLED = -1
STRIPS_BY_SPANS = {1: 4, 2: 4, 3: 2, 4: 2, 5: 2, 6: 2, 7: 1, 8: 1}
"""Tiles of 16 points whose fragments a warp holds in registers. Wider points are read from memory."""
SPILLED_STRIPS = 4
GROUP = 8
GROUPED_STRIPS = 2
MOST_CENTERS_UNGROUPED = 512
MOST_FEW_CENTERS = 256
MOST_FEW_DIMS = 128
CHUNK_TILES = (4, 8, 13, 16)
"""Each is compiled apart, so they are few. 13 fits the usual 100 centres."""
DOUBT_BYTES = 48
FEW_STATIC_BYTES = 1024


class Problem(NamedTuple):
    """The first arguments of every search kernel."""

    points: Array
    point_count: np.int64
    books: Array
    book_count: np.int32
    clusters: np.int32


class FewLayout(NamedTuple):
    """How few.cu serves one shape of codebooks."""

    template_arguments: str
    warps: int
    rows_a_turn: int
    shared_bytes: int


def search(points: Array, books: Array, indices: Array, distances: Array | None) -> Array:
    """Fills `indices` and `distances`, (books, points, k). Returns a flag on the device: was any input not finite?"""
    (count, dims), (book_count, clusters, _) = points.shape, books.shape
    problem = Problem(points, np.int64(count), books, np.int32(book_count), np.int32(clusters))
    result_type = f"{indices.shape[2]}, {'int' if indices.dtype == np.int32 else 'long long'}"
    few = _few_layout(books.shape, distances is None)
    if not cuda.has_tensor_cores():
        status = namespace(points).zeros(2, np.int32)
        indices.fill(UNSETTLED)
    elif few and few.shared_bytes + FEW_STATIC_BYTES <= cuda.most_shared_bytes():
        return _search_few(problem, few, result_type, indices, distances)
    else:
        status = _search_many(problem, result_type, indices, distances)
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


@lru_cache
def _slack(dims: int) -> np.float32:
    """Rounding both factors to half precision moves a squared distance by at most 2^-10 (|x|^2 + |c|^2)."""
    return np.float32(2.0**-10 + (dims + 64) * 2.0**-22)


@lru_cache
def _few_layout(shape: tuple[int, int, int], labels_only: bool) -> FewLayout | None:
    book_count, clusters, dims = shape
    if clusters > MOST_FEW_CENTERS or dims > MOST_FEW_DIMS:
        return None
    spans, chunks = cuda.blocks_for(dims, SPAN), cuda.blocks_for(clusters, TILE * CHUNK_TILES[-1])
    tiles = next(tiles for tiles in CHUNK_TILES if chunks * tiles * TILE >= clusters)
    mask = "unsigned" if chunks == 1 else "unsigned long long"
    # Two strips halve the reading of centres, but measuring and wide points need the registers and more warps.
    warps, strips = (12, 2) if labels_only and spans <= 2 else (16, 1)
    queue_bytes = warps * (16 * strips + 8) * DOUBT_BYTES
    tile_bytes = 2 * TILE * SPAN * spans + 4 * 16  # fragments in half precision, and the starts of scores
    shared_bytes = queue_bytes + book_count * chunks * tiles * tile_bytes
    return FewLayout(f"{dims}, {warps}, {strips}, {chunks}, {tiles}, {mask}", warps, 16 * strips, shared_bytes)


def _search_few(problem: Problem, few: FewLayout, result_type: str, indices: Array, distances: Array | None) -> Array:
    count, dims = problem.points.shape
    not_finite = namespace(indices).zeros(1, np.int32)
    cuda.launch(
        FEW_SOURCE,
        f"search_few<{few.template_arguments}, {result_type}>",
        min(cuda.multiprocessors(), cuda.blocks_for(count, few.rows_a_turn)),
        cuda.WARP * few.warps,
        (*problem, _slack(dims), not_finite, indices, distances),
        few.shared_bytes,
    )
    return not_finite


def _search_many(problem: Problem, result_type: str, indices: Array, distances: Array | None) -> Array:
    points, books = problem.points, problem.books
    (count, dims), (book_count, clusters, _) = points.shape, books.shape
    xp = namespace(points)
    spans = cuda.blocks_for(dims, SPAN)
    resident = spans in STRIPS_BY_SPANS
    # Groups save comparisons and cost measurements, which pays for many narrow centres only.
    group = GROUP if spans <= 2 and clusters > MOST_CENTERS_UNGROUPED * spans else 1
    strips = GROUPED_STRIPS if group > 1 else STRIPS_BY_SPANS.get(spans, SPILLED_STRIPS)
    tiles_a_round = 4 if not resident else max(1, group // 2)
    tiles = tiles_a_round * cuda.blocks_for(clusters, TILE * tiles_a_round)

    padded_tiles = book_count * tiles + tiles_a_round
    origin, status = xp.empty(spans * SPAN, np.float32), xp.empty(2, np.int32)
    fragments, norms = xp.empty((padded_tiles, spans, 32, 4), np.uint32), xp.empty((padded_tiles, 16), np.float32)
    frame = (_slack(dims), origin, status, fragments, norms)
    arguments = (points, books, problem.clusters, np.int32(dims), *frame)
    cuda.launch(SOURCE, f"pack_centers<{group}>", (tiles, book_count), cuda.WARP, arguments)

    # Few points would leave the card idle.
    turns, full_card = cuda.blocks_for(count, 16 * strips), SEARCH_WARPS * cuda.multiprocessors()
    as_team = not resident or turns * book_count < full_card
    blocks = turns if as_team else cuda.blocks_for(turns, SEARCH_WARPS)
    spill = None if resident else xp.empty((turns * 16 * strips, spans * SPAN), np.float16)
    cuda.launch(
        SOURCE,
        f"search<{dims}, {strips}, {group}, {result_type}>",
        (blocks, book_count if resident and blocks < full_card else 1),
        cuda.WARP * SEARCH_WARPS,
        (*problem, np.int32(tiles), np.int32(as_team), *frame, spill, indices, distances),
    )
    return status
