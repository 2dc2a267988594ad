"""Rank a collection's pages for one query."""

import numpy as np

from .queries import Probe
from .results import SearchResult
from .state import State

DUPLICATE_SCORE = 0.7
"""Two pages of one hand stay below it, since they differ in their text."""


def search(probe: Probe, state: State, top: int, other_documents: bool) -> SearchResult:
    if probe.vector is None:
        return SearchResult(query=probe.name, problem=probe.problem, image=probe.image)
    scores, duplicates, allowed = compare(probe, state, other_documents)
    best = best_first(scores, allowed)[:top]
    matches = [state.match(number, scores[number], duplicates[number]) for number in best]
    return SearchResult(query=probe.name, matches=matches, image=probe.image)


def compare(probe: Probe, state: State, other_documents: bool) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For each stored page: its score, whether it is a copy of the query, and whether it may be an answer."""
    scores = state.space.vectors @ probe.vector
    duplicates = scores >= DUPLICATE_SCORE
    duplicates[list(probe.copies)] = True
    allowed = np.ones(len(scores), bool)
    if other_documents:
        for document in {probe.document, *state.documents[duplicates]}:
            allowed &= state.documents != document
    if probe.own is not None:
        duplicates[probe.own] = allowed[probe.own] = False
    return scores, duplicates, allowed


def best_first(scores: np.ndarray, allowed: np.ndarray) -> np.ndarray:
    """The allowed pages' numbers by falling score, and by name where scores tie."""
    numbers = np.flatnonzero(allowed)
    return numbers[np.argsort(-scores[numbers], kind="stable")]
