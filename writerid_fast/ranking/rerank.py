"""Re-ranking: each page's vector takes in those of its nearest neighbours."""

import numpy as np

from ..kernels.runtime.arrays import Array, require_finite, to_host

METHODS = ("sgr", "reciprocal")
SGR_WIDTH = 0.4
_BLOCK_SCORES = 1 << 23


def rerank(vectors: Array, method: str = "sgr", neighbours: int = 2) -> np.ndarray:
    """New unit rows, one for each page, whose cosines rank better. Rows of zeros stay zero.

    "sgr" (Peer et al. 2023) describes a page by its likeness to all n pages, so it returns (n, n).
    "reciprocal" (Rasoulzadeh and Babaali 2022) adds to each vector its mutual neighbours, and keeps its length.
    Neighbours that tie all count, so the order of the pages does not matter.
    """
    if method not in METHODS:
        raise ValueError(f"method must be one of {', '.join(METHODS)}, not {method!r}")
    if neighbours < 1:
        raise ValueError(f"neighbours must be at least 1, not {neighbours}")
    vectors = _unit(checked_vectors(vectors))
    pages, others, cosines = _nearest(vectors, neighbours)
    if method == "sgr":
        rows = np.exp(-((1 - vectors @ vectors.T) ** 2) / SGR_WIDTH)
        rows *= vectors.any(axis=1)[:, None] & vectors.any(axis=1)
        weights = cosines
    else:
        rows = vectors
        weights = np.isin(pages * len(rows) + others, others * len(rows) + pages).astype(np.float32)
    merged = rows.copy()
    for page, other, weight in zip(pages, others, weights, strict=True):
        merged[page] += weight * rows[other]
    return _unit(merged)


def checked_vectors(vectors: Array) -> np.ndarray:
    vectors = to_host(vectors, "vectors")
    if vectors.ndim != 2 or vectors.dtype.kind not in "biuf":
        raise ValueError(f"vectors must be numbers of shape (pages, width), not {vectors.dtype} of {vectors.shape}")
    vectors = vectors.astype(np.float32, copy=False)
    require_finite(vectors, "vectors")
    return vectors


def _nearest(vectors: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The links from each page to its `count` nearest others, as pages, others and cosines, which are positive."""
    links = [(np.empty(0, np.int64), np.empty(0, np.int64), np.empty(0, np.float32))]
    count, block = min(count, len(vectors)), 1 + _BLOCK_SCORES // max(1, len(vectors))
    for first in range(0, len(vectors), block):
        cosines = vectors[first : first + block] @ vectors.T
        np.fill_diagonal(cosines[:, first:], 0)
        least = np.partition(cosines, -count, axis=1)[:, -count, None]
        pages, others = np.nonzero((cosines >= least - 1e-6) & (cosines > 0))  # Equal rows may round apart.
        links.append((pages + first, others, cosines[pages, others]))
    pages, others, cosines = map(np.concatenate, zip(*links, strict=True))
    return pages, others, cosines


def _unit(rows: np.ndarray) -> np.ndarray:
    lengths = np.linalg.norm(rows, axis=1, keepdims=True)
    return rows / np.where(lengths > 0, lengths, 1)
