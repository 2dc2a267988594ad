"""Improves a ranking by what the searched pages themselves show. No labels are used."""

import numpy as np

from ..encoding.soft_whitening import SoftWhitening, fit_soft_whitening
from .rerank import checked_vectors, rerank

__all__ = ["SoftWhitening", "adapt", "fit_on_collection", "fit_soft_whitening", "rerank"]

EPSILON = 0.003
MAX_DIRECTIONS = 256
# In a handful of pages every direction looks strong, so the variances are those of a collection this much larger.
PRIOR_PAGES = 300
MIN_PAGES_TO_RERANK = 20


def fit_on_collection(vectors: np.ndarray) -> SoftWhitening:
    """The soft whitening for a collection of any size. The fewer its pages, the less it changes."""
    return fit_soft_whitening(vectors, EPSILON, MAX_DIRECTIONS, prior_rows=PRIOR_PAGES)


def adapt(vectors: np.ndarray) -> np.ndarray:
    """The collection protocol: unit rows, whitened on themselves and re-ranked, to be compared by their cosines."""
    vectors = checked_vectors(vectors)
    if not len(vectors):
        return vectors
    whitened = fit_on_collection(vectors).transform(vectors)
    return rerank(whitened) if len(vectors) >= MIN_PAGES_TO_RERANK else whitened
