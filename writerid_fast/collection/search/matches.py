"""Rank a collection's pages for one query."""

from typing import NamedTuple

import numpy as np

from ...ranking.same_hand import probability
from ...ranking.shortlist import SHORTLIST, reranked
from ..answers import Match, SearchResult
from ..store.measure import COPY_SCORE, COPY_SKETCH_COSINE, sketch_cosines
from .likeness import Likeness
from .queries import ResolvedQuery
from .space import SAME_VECTOR_SCORE, Scores
from .state import NONE, State


class Comparison(NamedTuple):
    """The query's scores, and for each stored page whether it is a copy of it and whether it may be an answer."""

    scores: Scores
    duplicates: np.ndarray
    allowed: np.ndarray


def search(query: ResolvedQuery, likeness: Likeness, top: int, other_documents: bool) -> SearchResult:
    if query.vector is None:
        return SearchResult(query=query.name, problem=query.problem, image=query.image, box=query.box)
    scores, duplicates, allowed = compare(query, likeness.state, other_documents)
    numbers = scores.nearest(allowed, max(top, SHORTLIST))
    blended = reranked(scores.cosines[numbers], scores.between(numbers[:SHORTLIST])) if len(numbers) else np.empty(0)
    best = np.lexsort((numbers, -blended))[:top]
    evidence = likeness.evidence(query.vector, query.strokes, numbers[best])
    matches = [
        match(likeness.state, *found, duplicates[found[0]])
        for found in zip(numbers[best], blended[best], evidence, strict=True)
    ]
    return SearchResult(query=query.name, matches=matches, image=query.image, box=query.box)


def match(state: State, number: int, score: float, evidence: np.ndarray, duplicate: bool = False) -> Match:
    page = state.page(number)
    return Match(
        page.name, page.writer, page.document, min(float(score), 1.0), bool(duplicate), float(probability(evidence))
    )


def compare(query: ResolvedQuery, state: State, other_documents: bool) -> Comparison:
    assert query.whitened is not None
    scores, duplicates = state.space.scores(query.whitened), np.zeros(len(state.rows), bool)
    near = scores.above(COPY_SCORE)
    duplicates[near] = scores.cosines[near] >= SAME_VECTOR_SCORE
    duplicates[list(query.copies)] = True
    if query.sketch is not None:
        duplicates[near] |= sketch_cosines(state.space.sketches(near), query.sketch) > COPY_SKETCH_COSINE
    allowed = np.ones(len(duplicates), bool)
    if other_documents:
        documents = state.documents.of_pages
        own_document = NONE if query.document is None else state.documents.numbers.get(query.document, NONE)
        beside = () if query.container is None else state.documents_beside(query.container)
        allowed = ~np.isin(documents, [own_document, *beside, *documents[duplicates]])
    if query.own is not None:
        duplicates[query.own] = allowed[query.own] = False
    return Comparison(scores, duplicates, allowed)
