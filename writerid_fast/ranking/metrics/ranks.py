"""Where each query's ranking has its writer's other pages, without sorting the ranking."""

from collections.abc import Callable, Iterator

import numpy as np

from ...kernels.runtime.jit import inline, kernel

METRICS = ("map", "top1", "hard2", "hard3", "hard4", "soft5", "soft10", "p2", "p3", "p4")
_QUERIES_AT_ONCE = 256
Blocks = Callable[[np.ndarray], Iterator[tuple[int, np.ndarray]]]
"""From unit rows to their scores against each other, as `cosine_blocks` gives them."""


def query_scores(vectors: np.ndarray, writers: np.ndarray, relevant: np.ndarray, blocks: Blocks) -> np.ndarray:
    """A row of `METRICS`, from 0 to 1, for each page whose writer, by number, has `relevant` other pages."""
    queries = np.flatnonzero(relevant[writers])
    scores = np.zeros((len(queries), len(METRICS)))
    if not len(queries):
        return scores
    rows, row_of, copies = _distinct_unit_rows(vectors)
    queries = queries[np.argsort(row_of[queries])]
    query_rows, query_writers = row_of[queries], writers[queries]
    counts, by_writer = np.bincount(writers), row_of[np.argsort(writers)]
    starts = np.cumsum(counts) - counts
    values, scratch = np.empty(len(rows) + len(writers), rows.dtype), np.empty((3, len(rows) + len(writers)), np.int32)
    for first, block in blocks(rows):
        begin, end = np.searchsorted(query_rows, [first, first + len(block)])
        for start in range(begin, end, _QUERIES_AT_ONCE):
            some = slice(start, min(start + _QUERIES_AT_ONCE, end))
            own = np.full((some.stop - start, counts[query_writers[some]].max()), np.inf, block.dtype)
            asked = block, query_rows[some] - first, query_writers[some], counts
            _gather(*asked, by_writer, starts, own)
            own.sort(axis=1)
            _score(*asked, first, copies, relevant, own, values, *scratch, scores[some])
    return scores


def _distinct_unit_rows(vectors: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The distinct rows at unit length, each page's row, and each row's number of pages.

    A matrix product rounds a row according to its position. Multiplying only the distinct rows, in sorted order,
    makes identical pages tie exactly and gives the same bits for every order of the pages.
    """
    vectors = np.ascontiguousarray(vectors, np.float32 if np.can_cast(vectors.dtype, np.float32) else np.float64)
    as_bytes = vectors.view(np.dtype((np.void, vectors[0].nbytes))).ravel()
    distinct, row_of, copies = np.unique(as_bytes, return_inverse=True, return_counts=True)
    rows = distinct.view(vectors.dtype).reshape(len(distinct), -1)
    rows /= np.maximum(rows.max(axis=1), -rows.min(axis=1))[:, None]  # Squares neither overflow nor vanish.
    rows /= np.sqrt(np.einsum("ij,ij->i", rows, rows))[:, None]
    return rows, row_of, copies


@kernel
def _gather(
    block: np.ndarray,
    rows: np.ndarray,
    writers: np.ndarray,
    counts: np.ndarray,
    by_writer: np.ndarray,
    starts: np.ndarray,
    own: np.ndarray,
) -> None:
    """Each query's cosines to all its writer's pages, itself included."""
    for query in range(len(rows)):
        for page in range(counts[writers[query]]):
            own[query, page] = block[rows[query], by_writer[starts[writers[query]] + page]]


@kernel
def _score(
    block: np.ndarray,
    rows: np.ndarray,
    writers: np.ndarray,
    counts: np.ndarray,
    first: int,
    copies: np.ndarray,
    relevant: np.ndarray,
    own: np.ndarray,
    values: np.ndarray,
    pages: np.ndarray,
    reached: np.ndarray,
    others: np.ndarray,
    scores: np.ndarray,
) -> None:
    """The rising `own` cosines are levels, and each other page is counted at the highest that it reaches.

    The four arrays before `scores` are scratch space, since allocating here would triple the time to compile.
    """
    for query in range(len(rows)):
        row, levels, contenders = rows[query], counts[writers[query]], 0
        for other in range(block.shape[1]):
            values[contenders], pages[contenders], reached[contenders] = block[row, other], copies[other], 0
            contenders += block[row, other] >= own[query, 0]
        itself = 0
        for level in range(levels):  # The writer's own pages are among the contenders, and are taken off again.
            values[contenders], pages[contenders], reached[contenders], others[level] = own[query, level], -1, 0, 0
            contenders += 1
            itself += own[query, level] < block[row, first + row]

        span = levels
        while span > 1:  # All the binary searches take each step together, so none waits for its own last load.
            half = span // 2
            for at in range(contenders):
                reached[at] += half * (own[query, np.uint32(reached[at] + half)] <= values[at])
            span -= half
        for at in range(contenders):
            others[reached[at]] += pages[at]

        ahead, found, precisions = 0, 0, 0.0
        for level in range(levels - 1, -1, -1):
            ahead += others[level]
            if level != itself:
                found += 1
                precisions += found / (ahead + found)
                _count_hit(scores[query], found, ahead + found)
        scores[query, 0] = precisions / relevant[writers[query]]


@inline
def _count_hit(scores: np.ndarray, found: int, rank: int) -> None:
    """Updates a row of `METRICS` for the `found`-th page by the query's writer."""
    if found == rank <= 4:
        scores[rank] = 1
    if found == 1:
        scores[5], scores[6] = rank <= 5, rank <= 10
    for top in range(2, 5):
        if rank <= top:
            scores[5 + top] = found / top
