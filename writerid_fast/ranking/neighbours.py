"""Re-ranking: each page's vector takes in those of its nearest neighbours."""

from typing import NamedTuple

import numpy as np

from ..encoding.soft_whitening import checked_vectors
from ..kernels.runtime.arrays import Array

MUTUAL_NEIGHBOURS, MUTUAL_ROUNDS = 8, 2
MUTUAL_WEIGHT = 0.5
MUTUAL_SOFTNESS = 0.3  # A link weakens by 1/e for each such share that it falls short of both pages' best cosines.
SGR_WIDTH = 0.4
_PUBLISHED_NEIGHBOURS = 2
_BLOCK_SCORES = 1 << 23
_ROUNDING = 1e-6  # Equal rows may round apart in a matrix product.


class _Links(NamedTuple):
    """From each page to its nearest others."""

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
    return _METHODS[method](_unit(checked_vectors(vectors)))


def _mutual(vectors: np.ndarray) -> np.ndarray:
    for _ in range(MUTUAL_ROUNDS):
        links, best = _nearest(vectors, MUTUAL_NEIGHBOURS), np.full(len(vectors), _ROUNDING, np.float32)
        np.maximum.at(best, links.pages, links.cosines)
        shortfall = 1 - links.cosines * (1 / best[links.pages] + 1 / best[links.others]) / 2
        vectors = _merged(vectors, links, MUTUAL_WEIGHT * np.exp(-shortfall / MUTUAL_SOFTNESS) * links.is_mutual)
    return vectors


def _reciprocal(vectors: np.ndarray) -> np.ndarray:
    links = _nearest(vectors, _PUBLISHED_NEIGHBOURS)
    return _merged(vectors, links, links.is_mutual)


def _sgr(vectors: np.ndarray) -> np.ndarray:
    links, is_page = _nearest(vectors, _PUBLISHED_NEIGHBOURS), vectors.any(axis=1)
    likeness = np.exp(-((1 - vectors @ vectors.T) ** 2) / SGR_WIDTH) * np.outer(is_page, is_page)
    return _merged(likeness, links, links.cosines)


_METHODS = {"mutual": _mutual, "reciprocal": _reciprocal, "sgr": _sgr}


def _nearest(vectors: np.ndarray, count: int) -> _Links:
    """Only positive cosines make links."""
    n = len(vectors)
    found = [(np.empty(0, np.int64), np.empty(0, np.int64), np.empty(0, np.float32))]
    count, block = min(count, n), 1 + _BLOCK_SCORES // max(1, n)
    for first in range(0, n, block):
        cosines = vectors[first : first + block] @ vectors.T
        np.fill_diagonal(cosines[:, first:], 0)
        least = np.partition(cosines, -count, axis=1)[:, -count, None]
        pages, others = np.nonzero((cosines >= least - _ROUNDING) & (cosines > _ROUNDING))
        found.append((pages + first, others, cosines[pages, others]))
    pages, others, cosines = map(np.concatenate, zip(*found, strict=True))
    return _Links(pages, others, cosines, np.isin(pages * n + others, others * n + pages))


def _merged(rows: np.ndarray, links: _Links, weights: np.ndarray) -> np.ndarray:
    merged = rows.copy()
    for link in np.flatnonzero(weights):
        merged[links.pages[link]] += weights[link] * rows[links.others[link]]
    return _unit(merged)


def _unit(rows: np.ndarray) -> np.ndarray:
    lengths = np.linalg.norm(rows, axis=1, keepdims=True)
    return rows / np.where(lengths > 0, lengths, 1)
