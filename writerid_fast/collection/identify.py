"""Name a query's writer, or none. A softmax over the known writers and "none of these" gives the confidence."""

from typing import NamedTuple

import numpy as np

from .calibration import Calibration
from .queries import Probe
from .results import Candidate, Identification
from .search import best_first, compare
from .state import State

CANDIDATES = 5
PAGES_A_WRITER = 3


class Evidence(NamedTuple):
    """For the nearest writers: their best pages, those pages' scores, and a row of features each."""

    pages: list[int]
    scores: np.ndarray
    features: np.ndarray
    duplicates: np.ndarray


def identify(probe: Probe, state: State, other_documents: bool, calibration: Calibration) -> Identification:
    calibrated = calibration.model == state.header.model
    if probe.vector is None:
        return Identification(query=probe.name, problem=probe.problem, image=probe.image, calibrated=calibrated)
    evidence = writer_evidence(probe, state, other_documents)
    duplicates = [state.pages[number].name for number in evidence.duplicates]
    if not evidence.pages:
        problem = "no evidence: no labelled page is left to compare it with"
        return Identification(query=probe.name, problem=problem, image=probe.image, duplicates=duplicates)
    weights = calibration.stored_page if probe.is_stored else calibration.new_page
    logits = evidence.features @ weights
    if probe.strokes is not None:
        logits *= trust(np.array(probe.strokes), calibration.half_trust_strokes)
    *known, unknown = probabilities(logits)
    candidates = [
        Candidate(str(state.pages[number].writer), float(probability), state.match(number, score))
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


def writer_evidence(probe: Probe, state: State, other_documents: bool) -> Evidence:
    """Labels only say whose pages the scores belong to. Copies of the query are no evidence."""
    scores, duplicates, allowed = compare(probe, state, other_documents)
    by_writer: dict[str, list[int]] = {}
    for number in best_first(scores, allowed & ~duplicates):
        if (writer := state.pages[number].writer) is not None:
            if writer not in by_writer and len(by_writer) > CANDIDATES:
                continue
            by_writer.setdefault(writer, []).append(number)
    nearest = [numbers[:PAGES_A_WRITER] for numbers in by_writer.values()]
    best = np.array([scores[numbers[0]] for numbers in nearest])
    features = []
    for rank, numbers in enumerate(nearest[:CANDIDATES]):
        cosine_with_mean = scores[numbers].sum() / np.linalg.norm(state.space.vectors[numbers].sum(axis=0))
        best_rival = np.delete(best, rank).max(initial=0)
        features.append([1, cosine_with_mean, best_rival, np.log(len(numbers)), np.log(len(scores))])
    pages = [numbers[0] for numbers in nearest[:CANDIDATES]]
    return Evidence(pages, best[:CANDIDATES], np.array(features), best_first(scores, duplicates))


def trust(strokes: np.ndarray, half_trust_strokes: float) -> np.ndarray:
    """Scales the logits, so that less writing lowers the confidence in any answer, "none of these" included."""
    return strokes / (strokes + half_trust_strokes)


def probabilities(logits: np.ndarray) -> np.ndarray:
    """One for each writer along the last axis, and then one for "none of these", whose logit is 0."""
    logits = np.concatenate([logits, np.zeros((*logits.shape[:-1], 1))], axis=-1)
    odds = np.exp(logits - logits.max(axis=-1, keepdims=True))
    return odds / odds.sum(axis=-1, keepdims=True)
