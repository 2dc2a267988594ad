"""Leave-one-out retrieval scores, as defined by Christlein et al. (2017)."""

import math
from collections import Counter
from collections.abc import Hashable, Iterable, Iterator

import numpy as np

from .kernels.runtime.arrays import Array, require_finite, to_host

METRICS = ("map", "top1", "hard2", "hard3", "hard4", "soft5", "soft10", "p2", "p3", "p4")
_BLOCK_SCORES = 1 << 23


def evaluate(vectors: Array, labels: Iterable[Hashable], missing: Iterable[Hashable] = ()) -> dict[str, float]:
    """Let each page query all others by cosine similarity. Returns `METRICS` in percent, and the count of `queries`.

    A page that is its writer's only one, or whose label is None, is a distractor and not a query. Among equal scores
    the other writers' pages rank first, so the order of the pages does not matter.

    `missing` holds the labels of pages that could not be encoded. Those, and all-zero rows, are misses: they score
    zero as queries and are never retrieved.
    """
    vectors, labels = to_host(vectors, "vectors"), _plain(labels)
    if vectors.ndim != 2 or vectors.dtype.kind not in "biuf":
        raise ValueError(f"vectors must be numbers of shape (pages, width), not {vectors.dtype} of {vectors.shape}")
    if len(vectors) != len(labels):
        raise ValueError(f"there are {len(vectors)} vectors but {len(labels)} labels")
    require_finite(vectors, "vectors")
    pages_by = Counter(label for label in labels + _plain(missing) if label is not None)
    queries = sum(count for count in pages_by.values() if count > 1)
    if not queries:
        raise ValueError(f"no writer has two pages, so nothing can be retrieved ({len(pages_by)} writers)")

    encoded = np.flatnonzero(vectors.any(axis=1))
    labels = [labels[page] for page in encoded]
    code_of = {label: code for code, label in enumerate(dict.fromkeys(labels))}
    writers = np.array([code_of[label] for label in labels])
    scores = [
        _query_scores(_relevant_ranks(similarities, writers, query), pages_by[labels[query]] - 1)
        for query, similarities in _similarities(vectors[encoded])
        if pages_by[labels[query]] > 1
    ]
    means = {name: 100 * math.fsum(score[name] for score in scores) / queries for name in METRICS}
    return {**means, "queries": queries}


def _plain(labels: Iterable[Hashable]) -> list[Hashable]:
    """Python values, because a tensor's elements hash by identity. NaN, a table's empty cell, is no label."""
    values = labels.tolist() if hasattr(labels, "tolist") else list(labels)
    if not all(isinstance(label, Hashable) for label in values):
        raise ValueError("labels must hold one name or number for each page, not lists or arrays")
    return [None if isinstance(label, float) and math.isnan(label) else label for label in values]


def _similarities(vectors: np.ndarray) -> Iterator[tuple[int, np.ndarray]]:
    """Each page with its cosines to all pages, computed in blocks of rows.

    A matrix product rounds a row according to its position. Multiplying only the distinct rows, in sorted order,
    makes identical pages tie exactly and gives the same bits for every order of the pages.
    """
    if not len(vectors):
        return
    vectors = np.ascontiguousarray(vectors, np.result_type(vectors, np.float32))
    as_bytes = vectors.view(np.dtype((np.void, vectors[0].nbytes))).ravel()
    distinct, row_of, copies = np.unique(as_bytes, return_inverse=True, return_counts=True)
    rows = distinct.view(vectors.dtype).reshape(len(distinct), -1)
    rows /= np.maximum(rows.max(axis=1), -rows.min(axis=1))[:, None]  # Squares neither overflow nor vanish.
    rows /= np.sqrt(np.einsum("ij,ij->i", rows, rows))[:, None]
    pages_of = np.split(np.argsort(row_of), np.cumsum(copies)[:-1])
    block = max(1, _BLOCK_SCORES // len(rows))
    for start in range(0, len(rows), block):
        for row, cosines in enumerate(rows[start : start + block] @ rows.T, start):
            for page in pages_of[row]:
                yield page, cosines[row_of]


def _relevant_ranks(similarities: np.ndarray, writers: np.ndarray, query: int) -> np.ndarray:
    """The rising ranks, from 1, of the other pages by the query's writer."""
    same_writer = writers == writers[query]
    others = np.sort(similarities[~same_writer])
    same_writer[query] = False
    relevant = np.sort(similarities[same_writer])[::-1]
    others_ahead = len(others) - np.searchsorted(others, relevant, side="left")
    return others_ahead + np.arange(1, len(relevant) + 1)


def _query_scores(ranks: np.ndarray, n_relevant: int) -> dict[str, float]:
    hits = {top: int(ranks.searchsorted(top, side="right")) for top in (1, 2, 3, 4, 5, 10)}
    return {
        "map": float((np.arange(1, len(ranks) + 1) / ranks).sum()) / n_relevant,
        "top1": hits[1],
        **{f"hard{top}": hits[top] == top for top in (2, 3, 4)},
        **{f"soft{top}": hits[top] > 0 for top in (5, 10)},
        **{f"p{top}": hits[top] / top for top in (2, 3, 4)},
    }
