"""Improves a ranking by what the searched pages themselves show. No labels are used."""

import numpy as np

from ..estimators.soft_whitening import SoftWhitening, checked_vectors, fit_soft_whitening, shrinking_components
from .neighbours import rerank, rerank_cosines

__all__ = ["SoftWhitening", "adapt", "fit_on_collection", "fit_soft_whitening", "rerank", "rerank_cosines"]

MAX_DIRECTIONS = 256
# A direction is shrunk only if it holds more than three pages' worth of variance, which a handful of pages never do.
FREE_VARIANCE = 3.0
# A strong direction may also be a hand that wrote many of the pages, and must survive.
LEAST_KEPT_SHARE = 0.25
PRIOR_PAGES = 20  # of zeros, in the mean: centring two pages on themselves would make them opposites
MIN_PAGES_TO_RERANK = 20


def fit_on_collection(vectors: np.ndarray) -> SoftWhitening:
    """The soft whitening for a collection of unit rows, of any size. The fewer its pages, the less it changes."""
    vectors = checked_vectors(vectors)
    if not vectors.size:
        raise ValueError(f"vectors must not be empty, but their shape is {vectors.shape}")
    mean = (vectors.sum(axis=0, dtype=np.float64) / (len(vectors) + PRIOR_PAGES)).astype(np.float32)
    return SoftWhitening(mean, shrinking_components(vectors - mean, _kept_share, MAX_DIRECTIONS))


def adapt(vectors: np.ndarray) -> np.ndarray:
    """The collection protocol: unit rows, whitened on themselves and re-ranked, to be compared by their cosines."""
    whitened = fit_on_collection(vectors).transform(checked_vectors(vectors))
    return rerank(whitened, "mutual") if len(vectors) >= MIN_PAGES_TO_RERANK else whitened


def _kept_share(variances: np.ndarray) -> np.ndarray:
    """Levels the strong directions, but not below the first one that stays as it is."""
    level = max(FREE_VARIANCE, variances[-1]) if len(variances) == MAX_DIRECTIONS else FREE_VARIANCE
    return np.clip(level / variances, LEAST_KEPT_SHARE, 1)
