"""Re-ranking: each page's vector takes in those of its nearest neighbours."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from ..estimators.soft_whitening import checked_vectors
from ..kernels.runtime.arrays import Array
from .cosines import cosine_blocks

MUTUAL_NEIGHBOURS, MUTUAL_ROUNDS = 8, 2
MUTUAL_WEIGHT = 0.5
MUTUAL_SOFTNESS = 0.3  # A link weakens by 1/e for each such share that it falls short of both pages' best cosines.
SGR_WIDTH = 0.4
_PUBLISHED_NEIGHBOURS = 2
_VALUES_AT_ONCE = 2**16
_ROUNDING = 1e-6  # Equal rows may round apart in a matrix product.


class _Links(NamedTuple):
    """From each page to its nearest others, in the order of both."""

    pages: np.ndarray
    others: np.ndarray
    cosines: np.ndarray
    is_mutual: np.ndarray


def rerank(vectors: Array, method: str = "mutual") -> np.ndarray:
    """New unit rows, one for each page, whose cosines rank better. Rows of zeros stay zero.

    "reciprocal" (Rasoulzadeh and Babaali) adds to each vector its mutual 2 nearest neighbours.
    "mutual" does so twice with 8, weighted by how near each comes to the best, so it suits hands of 2 pages or of 9.
    "sgr" (Peer et al. 2023) describes a page by its likeness to all n pages, and so returns (n, n).
    Neighbours that tie all count, so the order of the pages does not matter.
    """
    if method not in _METHODS:
        raise ValueError(f"method must be one of {', '.join(_METHODS)}, not {method!r}")
    return _METHODS[method](_to_unit_length(checked_vectors(vectors).copy()))


def rerank_cosines(cosines: np.ndarray) -> np.ndarray:
    """What `rerank` makes of the cosines between a few unit rows, worked out without the rows."""
    for _ in range(MUTUAL_ROUNDS):
        links, mixing = (
            _links([cosines.copy()], len(cosines), MUTUAL_NEIGHBOURS),
            np.eye(len(cosines), dtype=np.float32),
        )
        mixing[links.pages, links.others] = _mutual_weights(links, len(cosines))
        # Not BLAS, whose threads would go on spinning while the next query needs the cores.
        products = np.einsum("ik,jk->ij", np.einsum("ik,jk->ij", mixing, cosines), mixing)
        lengths = np.sqrt(products.diagonal())
        cosines = products / np.outer(lengths, lengths)
    return cosines


def _mutual(vectors: np.ndarray) -> np.ndarray:
    for _ in range(MUTUAL_ROUNDS):
        links = _nearest(vectors, MUTUAL_NEIGHBOURS)
        vectors = _merged(vectors, links, _mutual_weights(links, len(vectors)))
    return vectors


def _mutual_weights(links: _Links, pages: int) -> np.ndarray:
    best = np.full(pages, _ROUNDING, np.float32)
    np.maximum.at(best, links.pages, links.cosines)
    shortfall = 1 - links.cosines * (1 / best[links.pages] + 1 / best[links.others]) / 2
    return MUTUAL_WEIGHT * np.exp(-shortfall / MUTUAL_SOFTNESS) * links.is_mutual


def _reciprocal(vectors: np.ndarray) -> np.ndarray:
    links = _nearest(vectors, _PUBLISHED_NEIGHBOURS)
    return _merged(vectors, links, links.is_mutual)


def _sgr(vectors: np.ndarray) -> np.ndarray:
    likeness, is_blank = vectors @ vectors.T, ~vectors.any(axis=1)
    links = _links(map(np.copy, _in_cache([likeness])), len(vectors), _PUBLISHED_NEIGHBOURS)
    for rows in _in_cache([likeness]):
        np.square(np.subtract(1, rows, out=rows), out=rows)
        np.exp(np.divide(rows, -SGR_WIDTH, out=rows), out=rows)
    likeness[is_blank] = likeness[:, is_blank] = 0
    return _merged(likeness, links, links.cosines)


_METHODS = {"mutual": _mutual, "reciprocal": _reciprocal, "sgr": _sgr}


def _nearest(vectors: np.ndarray, count: int) -> _Links:
    return _links(_in_cache(block for _, block in cosine_blocks(vectors)), len(vectors), count)


def _in_cache(blocks: Iterable[np.ndarray]) -> Iterator[np.ndarray]:
    """The blocks' rows, as many at a time as stay in the cache over several passes."""
    for block in blocks:
        rows = 1 + _VALUES_AT_ONCE // max(1, block.shape[1])
        yield from (block[first : first + rows] for first in range(0, len(block), rows))


def _links(blocks: Iterable[np.ndarray], n: int, count: int) -> _Links:
    """From the rows of the cosines of n pages, in blocks that it changes. Only positive cosines make links."""
    found = [(np.empty(0, np.int64), np.empty(0, np.int64), np.empty(0, np.float32))]
    count, first = min(count, n), 0
    for cosines in blocks:
        np.fill_diagonal(cosines[:, first:], 0)
        least = np.partition(cosines, -count, axis=1)[:, -count, None]
        pages, others = np.divmod(np.flatnonzero(cosines >= np.maximum(least - _ROUNDING, _ROUNDING)), n)
        found.append((pages + first, others, cosines[pages, others]))
        first += len(cosines)
    pages, others, cosines = map(np.concatenate, zip(*found, strict=True))
    rising, reverses = pages * n + others, others * n + pages
    return _Links(pages, others, cosines, rising.take(rising.searchsorted(reverses), mode="clip") == reverses)


def _merged(rows: np.ndarray, links: _Links, weights: np.ndarray) -> np.ndarray:
    from scipy.sparse import csr_array  # Searching does not need it.

    starts = np.searchsorted(links.pages, np.arange(len(rows) + 1))
    mixing = csr_array((weights.astype(rows.dtype), links.others.copy(), starts), (len(rows), len(rows)))
    mixing.eliminate_zeros()
    merged = mixing @ rows
    merged += rows
    return _to_unit_length(merged)


def _to_unit_length(rows: np.ndarray) -> np.ndarray:
    """In place."""
    for some in _in_cache([rows]):
        lengths = np.linalg.norm(some, axis=1, keepdims=True)
        some /= np.where(lengths > 0, lengths, 1)
    return rows
