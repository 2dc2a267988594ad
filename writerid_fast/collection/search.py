"""Rank a collection's pages for one query."""

from typing import NamedTuple

import numpy as np

from ..ranking import MIN_PAGES_TO_RERANK, rerank
from .queries import Probe
from .results import SearchResult
from .state import State

SHORTLIST = 64
RERANKED_SHARE = 0.25  # More gains nothing further down the list, and costs first places.
# A smaller scan of a page may score no higher than the next page of its book, so the sketches must agree as well.
COPY_SCORE, COPY_SKETCH_COSINE = 0.2, 0.5
SAME_VECTOR_SCORE = 0.99


class Comparison(NamedTuple):
    """For each stored page: its cosine with the query, whether it is a copy of it, and whether it may be an answer."""

    scores: np.ndarray
    duplicates: np.ndarray
    allowed: np.ndarray


def search(probe: Probe, state: State, top: int, other_documents: bool) -> SearchResult:
    if probe.vector is None:
        return SearchResult(query=probe.name, problem=probe.problem, image=probe.image)
    cosines, duplicates, allowed = compare(probe, state, other_documents)
    scores = _reranked(probe.vector, state.space.vectors, cosines, allowed)
    matches = [state.match(number, scores[number], duplicates[number]) for number in best_first(scores, allowed)[:top]]
    return SearchResult(query=probe.name, matches=matches, image=probe.image)


def compare(probe: Probe, state: State, other_documents: bool) -> Comparison:
    scores = state.space.vectors @ probe.vector
    duplicates = scores >= SAME_VECTOR_SCORE
    duplicates[list(probe.copies)] = True
    if probe.sketch is not None:
        near = np.flatnonzero(scores >= COPY_SCORE)
        sketches, own = state.space.sketches[near].astype(np.float32), probe.sketch.astype(np.float32)
        duplicates[near] |= sketches @ own > COPY_SKETCH_COSINE * np.linalg.norm(sketches, axis=1) * np.linalg.norm(own)
    allowed = np.ones(len(scores), bool)
    if other_documents:
        for document in {probe.document, *state.documents[duplicates]}:
            allowed &= state.documents != document
    if probe.own is not None:
        duplicates[probe.own] = allowed[probe.own] = False
    return Comparison(scores, duplicates, allowed)


def best_first(scores: np.ndarray, allowed: np.ndarray) -> np.ndarray:
    """The allowed pages' numbers by falling score, and by name where scores tie."""
    numbers = np.flatnonzero(allowed)
    return numbers[np.argsort(-scores[numbers], kind="stable")]


def _reranked(query: np.ndarray, vectors: np.ndarray, cosines: np.ndarray, allowed: np.ndarray) -> np.ndarray:
    """Blend in the cosines after re-ranking the query with its nearest pages. All other pages stay behind those."""
    shortlist = best_first(cosines, allowed)[:SHORTLIST]
    if len(shortlist) < MIN_PAGES_TO_RERANK:
        return cosines
    merged = rerank(np.vstack([query, vectors[shortlist]]))
    near = merged[1:] @ merged[0]
    reranked = np.full_like(cosines, near.min())
    reranked[shortlist] = near
    return cosines + RERANKED_SHARE * (reranked - cosines)
