"""The order of a search: the query is re-ranked together with its nearest pages."""

from collections.abc import Iterator

import numpy as np

from . import MIN_PAGES_TO_RERANK, whitened_on_themselves
from .cosines import cosine_blocks
from .neighbours import rerank_cosines

SHORTLIST = 64
RERANKED_SHARE = 0.7


def reranked(cosines: np.ndarray, between: np.ndarray) -> np.ndarray:
    """New scores for a query's `cosines`, given those `between` the first pages, which are its nearest. The rest stay behind."""
    count = len(between)
    if count < MIN_PAGES_TO_RERANK:
        return cosines
    gram = np.ones((1 + count, 1 + count), np.float32)
    gram[1:, 1:] = between
    gram[0, 1:] = gram[1:, 0] = cosines[:count]
    near = rerank_cosines(gram)[0, 1:]
    return cosines + RERANKED_SHARE * (np.append(near, np.full(len(cosines) - count, near.min())) - cosines)


def search_scores(vectors: np.ndarray) -> Iterator[tuple[int, np.ndarray]]:
    """As `cosine_blocks`, but with the scores that each page gets when it searches a collection of all."""
    rows = whitened_on_themselves(vectors)
    for first, block in cosine_blocks(rows):
        for page, scores in enumerate(block, start=first):
            scores[page] = -np.inf
            count = min(SHORTLIST, len(rows) - 1)
            nearest = np.argpartition(-scores, count)[:count]
            if count >= MIN_PAGES_TO_RERANK:
                near = rows[nearest]
                blended = reranked(scores[nearest], near @ near.T)
                scores -= 4  # behind the shortlist
                scores[nearest] = blended
            scores[page] = 2
        yield first, block
