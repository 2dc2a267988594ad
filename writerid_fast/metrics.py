"""Leave-one-out retrieval scores, as defined by Christlein et al. (2017)."""

import math
from collections import Counter
from collections.abc import Hashable, Iterable

import numpy as np

from .cosines import cosine_blocks
from .kernels.runtime.arrays import Array, require_finite, to_host
from .kernels.runtime.jit import inline, kernel

METRICS = ("map", "top1", "hard2", "hard3", "hard4", "soft5", "soft10", "p2", "p3", "p4")
_QUERIES_AT_ONCE = 256


def evaluate(vectors: Array, labels: Iterable[Hashable], missing: Iterable[Hashable] = ()) -> dict[str, float]:
    """Let each page query all others by cosine similarity. Returns `METRICS` in percent, and the count of `queries`.

    A page that is its writer's only one, or whose label is None, is a distractor and not a query. Among equal scores
    the other writers' pages rank first, so the order of the pages does not matter.

    `missing` holds the labels of pages that could not be encoded. Those, and all-zero rows, are misses: they score
    zero as queries and are never retrieved.
    """
    vectors, labels = to_host(vectors, "vectors"), plain_labels(labels)
    if vectors.ndim != 2 or vectors.dtype.kind not in "biuf":
        raise ValueError(f"vectors must be numbers of shape (pages, width), not {vectors.dtype} of {vectors.shape}")
    if len(vectors) != len(labels):
        raise ValueError(f"there are {len(vectors)} vectors but {len(labels)} labels")
    require_finite(vectors, "vectors")
    pages_by = Counter(label for label in labels + plain_labels(missing) if label is not None)
    queries = sum(count for count in pages_by.values() if count > 1)
    if not queries:
        raise ValueError(f"no writer has two pages, so nothing can be retrieved ({len(pages_by)} writers)")

    encoded = np.flatnonzero(vectors.any(axis=1))
    code_of = {label: code for code, label in enumerate(pages_by)} | {None: len(pages_by)}
    writers = np.array([code_of[labels[page]] for page in encoded.tolist()], np.int64)
    relevant = np.array([*pages_by.values(), 1]) - 1
    scores = _query_scores(vectors if len(encoded) == len(vectors) else vectors[encoded], writers, relevant)
    means = {name: 100 * math.fsum(column) / queries for name, column in zip(METRICS, scores.T.tolist(), strict=True)}
    return {**means, "queries": queries}


def plain_labels(labels: Iterable[Hashable]) -> list[Hashable]:
    """Python values, because a tensor's elements hash by identity. NaN, a table's empty cell, is no label."""
    values = labels.tolist() if hasattr(labels, "tolist") else list(labels)
    if not all(isinstance(label, Hashable) for label in values):
        raise ValueError("labels must hold one name or number for each page, not lists or arrays")
    return [None if isinstance(label, float) and math.isnan(label) else label for label in values]


def _query_scores(vectors: np.ndarray, writers: np.ndarray, relevant: np.ndarray) -> np.ndarray:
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
    for first, block in cosine_blocks(rows):
        begin, end = np.searchsorted(query_rows, [first, first + len(block)])
        for start in range(begin, end, _QUERIES_AT_ONCE):
            some = slice(start, min(start + _QUERIES_AT_ONCE, end))
            own = np.full((some.stop - start, counts[query_writers[some]].max()), np.inf, block.dtype)
            cosines = block, query_rows[some] - first, query_writers[some]
            _gather(*cosines, by_writer, starts, counts, own)
            own.sort(axis=1)
            _score(*cosines, first, copies, counts, relevant, own, scores[some])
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
    by_writer: np.ndarray,
    starts: np.ndarray,
    counts: np.ndarray,
    own: np.ndarray,
) -> None:
    """Each query's cosines to all its writer's pages, itself included."""
    for query, writer in enumerate(writers):
        for page in range(counts[writer]):
            own[query, page] = block[rows[query], by_writer[starts[writer] + page]]


@kernel
def _score(
    block: np.ndarray,
    rows: np.ndarray,
    writers: np.ndarray,
    first: int,
    copies: np.ndarray,
    counts: np.ndarray,
    relevant: np.ndarray,
    own: np.ndarray,
    scores: np.ndarray,
) -> None:
    """Nothing else is sorted: each other page is counted between the two of the rising `own` cosines around it."""
    for query, writer in enumerate(writers):
        cosines, levels = block[rows[query]], own[query, : counts[writer]]
        passed = _others_by_level(cosines, copies, levels)
        itself = 0
        while levels[itself] != cosines[first + rows[query]]:
            itself += 1
        hits = np.zeros(11, np.int64)  # among the first 0 to 10
        ahead, found, precisions = 0, 0, 0.0
        for level in range(len(levels) - 1, -1, -1):
            ahead += passed[level]
            if level != itself:
                found += 1
                precisions += found / (ahead + found)
                for top in range(ahead + found, len(hits)):
                    hits[top] += 1
        row_of_metrics = scores[query]
        row_of_metrics[0] = precisions / relevant[writer]
        for top in range(1, 5):
            row_of_metrics[top] = hits[top] == top
        row_of_metrics[5], row_of_metrics[6] = hits[5] > 0, hits[10] > 0
        for top in range(2, 5):
            row_of_metrics[5 + top] = hits[top] / top


@inline
def _others_by_level(cosines: np.ndarray, copies: np.ndarray, levels: np.ndarray) -> np.ndarray:
    """For each of the rising levels, the other writers' pages that reach it and no higher one."""
    values, pages = np.empty(len(cosines) + len(levels), cosines.dtype), np.empty(len(cosines) + len(levels), np.int32)
    count = 0
    for row in range(len(cosines)):
        values[count], pages[count] = cosines[row], copies[row]
        count += cosines[row] >= levels[0]
    for level in levels:  # The writer's own pages are among those, and are taken off again.
        values[count], pages[count] = level, -1
        count += 1
    reached, span = np.zeros(count, np.uint32), len(levels)
    while span > 1:  # All the binary searches take each step together, so none waits for its own last load.
        half = np.uint32(span // 2)
        for at in range(count):
            reached[at] += half * np.uint32(levels[reached[at] + half] <= values[at])
        span -= span // 2
    totals = np.zeros(len(levels), np.int64)
    for at in range(count):
        totals[reached[at]] += pages[at]
    return totals
