"""Rank a collection's pages for one query."""

from typing import NamedTuple

import numpy as np

from ...ranking import MIN_PAGES_TO_RERANK, rerank_cosines
from ..answers import SearchResult
from ..store.measure import COPY_SCORE, COPY_SKETCH_COSINE, sketch_cosines
from .queries import ResolvedQuery
from .space import SAME_VECTOR_SCORE, Scores
from .state import NONE, State

SHORTLIST = 64
RERANKED_SHARE = 0.25  # More gains nothing further down the list, and costs first places.


class Comparison(NamedTuple):
    """The query's scores, and for each stored page whether it is a copy of it and whether it may be an answer."""

    scores: Scores
    duplicates: np.ndarray
    allowed: np.ndarray


def search(probe: ResolvedQuery, state: State, top: int, other_documents: bool) -> SearchResult:
    if probe.vector is None:
        return SearchResult(query=probe.name, problem=probe.problem, image=probe.image)
    scores, duplicates, allowed = compare(probe, state, other_documents)
    numbers = scores.nearest(allowed, max(top, SHORTLIST))
    blended = _reranked(numbers, scores)
    best = np.lexsort((numbers, -blended))[:top]
    matches = [state.match(numbers[place], blended[place], duplicates[numbers[place]]) for place in best]
    return SearchResult(query=probe.name, matches=matches, image=probe.image)


def compare(probe: ResolvedQuery, state: State, other_documents: bool) -> Comparison:
    assert probe.vector is not None
    scores, duplicates = state.space.scores(probe.vector), np.zeros(len(state.rows), bool)
    near = scores.above(COPY_SCORE)
    duplicates[near] = scores.cosines[near] >= SAME_VECTOR_SCORE
    duplicates[list(probe.copies)] = True
    if probe.sketch is not None:
        duplicates[near] |= sketch_cosines(state.space.sketches(near), probe.sketch) > COPY_SKETCH_COSINE
    allowed = np.ones(len(duplicates), bool)
    if other_documents:
        documents = state.documents.of_pages
        own_document = NONE if probe.document is None else state.documents.numbers.get(probe.document, NONE)
        beside = () if probe.container is None else state.documents_beside(probe.container)
        allowed = ~np.isin(documents, [own_document, *beside, *documents[duplicates]])
    if probe.own is not None:
        duplicates[probe.own] = allowed[probe.own] = False
    return Comparison(scores, duplicates, allowed)


def _reranked(numbers: np.ndarray, scores: Scores) -> np.ndarray:
    """Blend in the cosines after re-ranking the query with its nearest pages. All other pages stay behind those."""
    cosines, shortlist = scores.cosines[numbers], numbers[:SHORTLIST]
    if len(shortlist) < MIN_PAGES_TO_RERANK:
        return cosines
    gram = np.ones((1 + len(shortlist),) * 2, np.float32)
    gram[1:, 1:] = scores.between(shortlist)
    gram[0, 1:] = gram[1:, 0] = cosines[:SHORTLIST]
    near = rerank_cosines(gram)[0, 1:]
    reranked = np.append(near, np.full(len(numbers) - len(near), near.min()))
    return cosines + RERANKED_SHARE * (reranked - cosines)
