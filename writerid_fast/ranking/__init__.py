"""Improves a ranking by what the searched pages themselves show. No labels are used."""

import numpy as np

from ..estimators.soft_whitening import SoftWhitening, checked_vectors, fit_soft_whitening, shrinking_components
from .neighbours import rerank, rerank_cosines

__all__ = ["SoftWhitening", "adapt", "fit_on_collection", "fit_soft_whitening", "rerank", "rerank_cosines"]

MOST_PAGES_FITTED, MAX_DIRECTIONS = 2048, 256
# A hand counts as at most four pages, and a direction is shrunk only if it holds more variance than those can have.
PAGES_A_HAND, FREE_VARIANCE = 4, 3.0
LEAST_KEPT_SHARE = 0.25
PRIOR_PAGES = 20  # of zeros, in the mean: centring two pages on themselves would make them opposites
ONE_HAND = 0.7  # Two pages count as one hand if they come this near to their best cosines.
FEW_AND_ENOUGH_PAGES = 10, 50
MIN_PAGES_TO_RERANK = 20
FITTING = (
    MOST_PAGES_FITTED,
    MAX_DIRECTIONS,
    PAGES_A_HAND,
    FREE_VARIANCE,
    LEAST_KEPT_SHARE,
    PRIOR_PAGES,
    ONE_HAND,
    FEW_AND_ENOUGH_PAGES,
)


def fit_on_collection(vectors: np.ndarray, fellows: np.ndarray | None = None) -> SoftWhitening:
    """Reduces the variation that many hands share, such as a scanner's look. The fewer they are, the less it changes.

    A prolific hand counts no more than others. `fellows` says for each unit row how many other rows share its hand.
    """
    vectors = checked_vectors(vectors)
    if not vectors.size:
        raise ValueError(f"vectors must not be empty, but their shape is {vectors.shape}")
    # A handful of pages show neither who shares a hand nor whether their mean is more than one book's hand.
    maturity = np.interp(len(vectors), FEW_AND_ENOUGH_PAGES, (0, 1)).item()
    fellows = maturity * _count_fellows(vectors) if fellows is None else fellows
    weights = np.minimum(PAGES_A_HAND / (1 + fellows), 1).astype(np.float32)
    mean = weights @ vectors / (weights.sum() + PRIOR_PAGES)
    spread = (vectors - mean) * np.sqrt(weights)[:, None]
    return SoftWhitening(mean * (1 + maturity) / 2, shrinking_components(spread, _kept_share, MAX_DIRECTIONS))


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


def _count_fellows(vectors: np.ndarray) -> np.ndarray:
    cosines = vectors @ vectors.T
    cosines -= max(0, np.quantile(cosines, 0.1))
    np.fill_diagonal(cosines, 0)
    best = cosines.max(axis=1).clip(1e-3)
    scales = np.sqrt(best.clip(*np.quantile(best, [0.5, 0.75])))  # Some pages have no fellow, and some a copy.
    return np.count_nonzero(cosines >= ONE_HAND * scales * scales[:, None], axis=1)


def _kept_share(variances: np.ndarray) -> np.ndarray:
    """Levels the strong directions, but not below the first one that stays as it is."""
    level = max(FREE_VARIANCE, variances[-1]) if len(variances) == MAX_DIRECTIONS else FREE_VARIANCE
    return np.clip(level / variances, LEAST_KEPT_SHARE, 1)
