"""What a search would answer if it compared the query with every stored page."""

import numpy as np

from writerid_fast import Collection, rerank
from writerid_fast.collection.search.scan import widened
from writerid_fast.collection.store.vectors import batches
from writerid_fast.ranking.shortlist import RERANKED_SHARE, SHORTLIST


def exact_top(collection: Collection, queries: np.ndarray, top: int) -> list[set[str]]:
    state = collection.state(searchable=True)
    mean, components = state.space.whitening.mean, state.space.whitening.components

    def whitened(vectors: np.ndarray) -> np.ndarray:
        vectors = vectors - mean
        vectors -= vectors @ components.T @ components
        return vectors / np.sqrt(np.einsum("ij,ij->i", vectors, vectors))[:, None]

    queries, answers = whitened(queries), []
    every = np.hstack(
        [queries @ whitened(widened(state.stored.halves(some))).T for some in batches(range(len(state.rows)))]
    )
    for query, cosines in zip(queries, every, strict=True):
        shortlist = np.argsort(-cosines)[:SHORTLIST]
        merged = rerank(np.vstack([query, whitened(state.stored.halves(shortlist))]))
        scores = (1 - RERANKED_SHARE) * cosines[shortlist] + RERANKED_SHARE * merged[1:] @ merged[0]
        answers.append({state.rows[number].name for number in shortlist[np.argsort(-scores)[:top]]})
    return answers
