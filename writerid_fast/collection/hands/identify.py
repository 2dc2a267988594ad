"""Name a query's writer, or none. A softmax over the known writers and "none of these" gives the confidence."""

from typing import NamedTuple

import numpy as np

from ..answers import Candidate, Identification
from ..search.matches import SHORTLIST, compare
from ..search.queries import ResolvedQuery
from ..search.space import Scores
from ..search.state import NONE, State
from .calibration import Calibration

CANDIDATES = 5
PAGES_A_WRITER = 3
# The logits rise with the collection's size. Carried on to a large one, they would name a writer for any query.
LARGEST_CALIBRATED = 250


class Evidence(NamedTuple):
    """For the nearest writers: their best pages, those pages' scores, and a row of features each."""

    pages: list[int]
    scores: np.ndarray
    features: np.ndarray
    duplicates: np.ndarray


def identify(probe: ResolvedQuery, state: State, other_documents: bool, calibration: Calibration) -> Identification:
    calibrated = calibration.model == state.header.model
    if probe.vector is None:
        return Identification(query=probe.name, problem=probe.problem, image=probe.image, calibrated=calibrated)
    evidence = writer_evidence(probe, state, other_documents)
    duplicates = [state.rows[number].name for number in evidence.duplicates]
    if not evidence.pages:
        problem = "no evidence: no labelled page is left to compare it with"
        return Identification(query=probe.name, problem=problem, image=probe.image, duplicates=duplicates)
    # A large collection's whitening is fitted on few of its pages, so those score as new ones do.
    weights = calibration.stored_page if probe.is_stored and not state.is_large else calibration.new_page
    logits = evidence.features @ weights
    if probe.strokes is not None:
        logits *= trust(np.array(probe.strokes), calibration.half_trust_strokes)
    *known, unknown = probabilities(logits)
    candidates = [
        Candidate(str(state.rows[number].writer), float(probability), state.match(number, score))
        for number, score, probability in zip(evidence.pages, evidence.scores, known, strict=True)
    ]
    candidates.sort(key=lambda candidate: -candidate.probability)
    return Identification(
        query=probe.name,
        image=probe.image,
        writer=candidates[0].writer if max(known) > unknown else None,
        confidence=float(max(*known, unknown)),
        calibrated=calibrated,
        candidates=candidates,
        duplicates=duplicates,
    )


def writer_evidence(probe: ResolvedQuery, state: State, other_documents: bool) -> Evidence:
    """Labels only say whose pages the scores belong to. Copies of the query are no evidence."""
    scores, duplicates, allowed = compare(probe, state, other_documents)
    writers = state.writers.of_pages
    nearest = _nearest_writers(scores, allowed & ~duplicates & (writers != NONE), writers)
    best = np.array([scores.cosines[numbers[0]] for numbers in nearest])
    features, size = [], LARGEST_CALIBRATED if state.is_large else len(writers)
    for rank, numbers in enumerate(nearest[:CANDIDATES]):
        cosine_with_mean = scores.cosines[numbers].sum() / np.sqrt(scores.between(numbers).sum())
        best_rival = np.delete(best, rank).max(initial=0)
        features.append([1, cosine_with_mean, best_rival, np.log(len(numbers)), np.log(size)])
    pages = [numbers[0] for numbers in nearest[:CANDIDATES]]
    return Evidence(pages, best[:CANDIDATES], np.array(features), scores.nearest(duplicates, int(duplicates.sum())))


def _nearest_writers(scores: Scores, among: np.ndarray, writers: np.ndarray) -> list[np.ndarray]:
    """The nearest pages of the candidates and of one rival, best writer first."""
    found: list[int] = []
    while len(found) <= CANDIDATES and (left := among & ~np.isin(writers, found)).any():
        found += dict.fromkeys(writers[scores.nearest(left, SHORTLIST)].tolist())  # One writer may fill a shortlist.
    nearest = [scores.nearest(among & (writers == writer), PAGES_A_WRITER) for writer in found[: CANDIDATES + 1]]
    return sorted(nearest, key=lambda numbers: -scores.cosines[numbers[0]])


def trust(strokes: np.ndarray, half_trust_strokes: float) -> np.ndarray:
    """Scales the logits, so that less writing lowers the confidence in any answer, "none of these" included."""
    return strokes / (strokes + half_trust_strokes)


def probabilities(logits: np.ndarray) -> np.ndarray:
    """One for each writer along the last axis, and then one for "none of these", whose logit is 0."""
    logits = np.concatenate([logits, np.zeros((*logits.shape[:-1], 1))], axis=-1)
    odds = np.exp(logits - logits.max(axis=-1, keepdims=True))
    return odds / odds.sum(axis=-1, keepdims=True)
