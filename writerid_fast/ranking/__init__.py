"""Improves a ranking by what the searched pages themselves show. No labels are used."""

import numpy as np

from ..estimators.soft_whitening import SoftWhitening, checked_vectors, fit_soft_whitening, shrinking_components
from .neighbours import rerank, rerank_cosines

__all__ = ["SoftWhitening", "adapt", "fit_on_collection", "fit_soft_whitening", "rerank", "rerank_cosines"]

MOST_PAGES_FITTED, MAX_DIRECTIONS = 2048, 256
# A direction is shrunk only if it holds more variance than this many hands, which no single hand does.
FREE_VARIANCE = 2.5
LEAST_KEPT_SHARE = 0.2
PRIOR_HANDS = 10  # of zeros, in the mean: centring two hands on themselves would make them opposites
ONE_HAND = 0.7  # Two pages count as one hand if they come this near to their best cosines.
MIN_PAGES_TO_RERANK = 20
FITTING = MOST_PAGES_FITTED, MAX_DIRECTIONS, FREE_VARIANCE, LEAST_KEPT_SHARE, PRIOR_HANDS, ONE_HAND


def fit_on_collection(vectors: np.ndarray, weights: np.ndarray | None = None) -> SoftWhitening:
    """Reduces the variation that many hands share, such as a scanner's look. The fewer they are, the less it changes.

    Each hand counts once, however much it wrote: the `weights` of its unit rows add up to about 1.
    """
    vectors = checked_vectors(vectors)
    if not vectors.size:
        raise ValueError(f"vectors must not be empty, but their shape is {vectors.shape}")
    weights = (_shares_of_hands(vectors) if weights is None else weights).astype(np.float32)
    mean = weights @ vectors / (weights.sum() + PRIOR_HANDS)
    spread = (vectors - mean) * np.sqrt(weights)[:, None]
    return SoftWhitening(mean, shrinking_components(spread, _kept_share, MAX_DIRECTIONS))


def adapt(vectors: np.ndarray) -> np.ndarray:
    """Unit rows, whitened on themselves and all re-ranked at once, to be compared by their cosines."""
    whitened = whitened_on_themselves(vectors)
    return rerank(whitened, "mutual") if len(vectors) >= MIN_PAGES_TO_RERANK else whitened


def whitened_on_themselves(vectors: np.ndarray) -> np.ndarray:
    """As a collection of these rows searches them."""
    vectors = checked_vectors(vectors)
    lengths = np.linalg.norm(vectors, axis=1, keepdims=True)
    vectors = vectors / np.where(lengths > 0, lengths, 1)
    by_content = np.argsort(vectors[:, :8].sum(axis=1, dtype=np.float64) * 1e6 % 1)  # so that their order plays no part
    return fit_on_collection(vectors[by_content[:MOST_PAGES_FITTED]]).transform(vectors)


def _shares_of_hands(vectors: np.ndarray) -> np.ndarray:
    cosines = vectors @ vectors.T
    cosines -= max(0, np.quantile(cosines, 0.1))
    np.fill_diagonal(cosines, 0)
    best = cosines.max(axis=1).clip(1e-3)
    scales = np.sqrt(best.clip(*np.quantile(best, [0.25, 0.75])))  # Some pages have no fellow, and some a copy.
    return 1 / (1 + np.count_nonzero(cosines >= ONE_HAND * scales * scales[:, None], axis=1))


def _kept_share(variances: np.ndarray) -> np.ndarray:
    """Levels the strong directions, but not below the first one that stays as it is."""
    level = max(FREE_VARIANCE, variances[-1]) if len(variances) == MAX_DIRECTIONS else FREE_VARIANCE
    return np.clip(level / variances, LEAST_KEPT_SHARE, 1)
