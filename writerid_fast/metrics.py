"""Leave-one-out retrieval scores, as defined by Christlein et al. (2017)."""

import math
from bisect import bisect_right
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Iterator

import numpy as np

from .cosines import cosine_blocks
from .kernels.runtime.arrays import Array, require_finite, to_host

METRICS = ("map", "top1", "hard2", "hard3", "hard4", "soft5", "soft10", "p2", "p3", "p4")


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
    scores = [
        _query_scores(ranks, pages_by[writer] - 1)
        for writer, ranks in _relevant_ranks(vectors, encoded, [labels[page] for page in encoded])
    ]
    means = {name: 100 * math.fsum(score[name] for score in scores) / queries for name in METRICS}
    return {**means, "queries": queries}


def plain_labels(labels: Iterable[Hashable]) -> list[Hashable]:
    """Python values, because a tensor's elements hash by identity. NaN, a table's empty cell, is no label."""
    values = labels.tolist() if hasattr(labels, "tolist") else list(labels)
    if not all(isinstance(label, Hashable) for label in values):
        raise ValueError("labels must hold one name or number for each page, not lists or arrays")
    return [None if isinstance(label, float) and math.isnan(label) else label for label in values]


def _relevant_ranks(
    vectors: np.ndarray, pages: np.ndarray, writers: list[Hashable]
) -> Iterator[tuple[Hashable, np.ndarray]]:
    """For each of the pages that can find another by its writer: the writer, and those others' rising ranks, from 1."""
    if not len(pages):
        return
    rows, row_of, copies = _distinct_unit_rows(vectors[pages])
    rows_by, writers_at = defaultdict(list), defaultdict(list)
    for row, writer in zip(row_of.tolist(), writers, strict=True):
        if writer is not None:
            rows_by[writer].append(row)
            writers_at[row].append(writer)
    own_rows = {writer: np.array(own) for writer, own in rows_by.items() if len(own) > 1}
    repeats = np.repeat(np.arange(len(rows)), copies - 1)
    for first, block in cosine_blocks(rows):
        for row, cosines in enumerate(block, first):
            for writer in writers_at[row]:
                if writer in own_rows:
                    everyone = np.concatenate([cosines, cosines[repeats]]) if len(repeats) else cosines
                    yield writer, _ranks(everyone, cosines[own_rows[writer]], cosines[row])


def _distinct_unit_rows(vectors: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The distinct rows at unit length, each page's row, and each row's number of pages.

    A matrix product rounds a row according to its position. Multiplying only the distinct rows, in sorted order,
    makes identical pages tie exactly and gives the same bits for every order of the pages.
    """
    vectors = np.ascontiguousarray(vectors, np.result_type(vectors, np.float32))
    as_bytes = vectors.view(np.dtype((np.void, vectors[0].nbytes))).ravel()
    distinct, row_of, copies = np.unique(as_bytes, return_inverse=True, return_counts=True)
    rows = distinct.view(vectors.dtype).reshape(len(distinct), -1)
    rows /= np.maximum(rows.max(axis=1), -rows.min(axis=1))[:, None]  # Squares neither overflow nor vanish.
    rows /= np.sqrt(np.einsum("ij,ij->i", rows, rows))[:, None]
    return rows, row_of, copies


def _ranks(everyone: np.ndarray, own: np.ndarray, itself: np.floating) -> np.ndarray:
    """From a query's cosines to all pages and to its writer's, both with its own. Only the contenders are sorted."""
    own = np.sort(own)
    contenders = np.sort(everyone[everyone >= own[0]])
    others_ahead = len(contenders) - contenders.searchsorted(own) - (len(own) - own.searchsorted(own))
    at = own.searchsorted(itself)
    return np.concatenate([others_ahead[:at], others_ahead[at + 1 :]])[::-1] + np.arange(1, len(own))


def _query_scores(ranks: np.ndarray, n_relevant: int) -> dict[str, float]:
    first = ranks[:10].tolist()
    hits = {top: bisect_right(first, top) for top in (1, 2, 3, 4, 5, 10)}
    return {
        "map": float((np.arange(1, len(ranks) + 1) / ranks).sum()) / n_relevant,
        "top1": hits[1],
        **{f"hard{top}": hits[top] == top for top in (2, 3, 4)},
        **{f"soft{top}": hits[top] > 0 for top in (5, 10)},
        **{f"p{top}": hits[top] / top for top in (2, 3, 4)},
    }
