"""Name a query's writer, or say that it is none of the known ones, or that one cannot tell."""

from dataclasses import replace

import numpy as np

from ...ranking.open_set import CANDIDATES, PAGES_A_WRITER, of_a_writer, verdict_of, writer_probabilities
from ...ranking.same_hand import probability
from ...ranking.shortlist import SHORTLIST
from ..answers import Candidate, Identification
from ..search.likeness import Likeness
from ..search.matches import compare, match
from ..search.queries import ResolvedQuery
from ..search.space import Scores
from ..search.state import NONE


def identify(query: ResolvedQuery, likeness: Likeness, other_documents: bool) -> Identification:
    """For a page in several hands, the answer is that for the hand that wrote most, and `parts` has each one's."""
    whole, *parts = (_identified(each, likeness, other_documents) for each in (query, *query.parts))
    decided = {part.writer for part in parts if part.verdict != "cannot tell"}
    if len(decided) < 2 and decided <= {whole.writer}:
        return whole
    main = max(zip(parts, query.parts, strict=True), key=lambda pair: pair[1].strokes or 0)[0]
    return replace(main, query=whole.query, image=whole.image, box=None, duplicates=whole.duplicates, parts=parts)


def _identified(query: ResolvedQuery, likeness: Likeness, other_documents: bool) -> Identification:
    """Labels only say whose pages the scores belong to. Copies of the query are no evidence."""
    state, writers = likeness.state, likeness.state.writers.of_pages
    answer = Identification(
        query=query.name, problem=query.problem, image=query.image, box=query.box, calibrated=likeness.is_calibrated
    )
    if query.vector is None:
        return answer
    scores, duplicates, allowed = compare(query, state, other_documents)
    copies = scores.nearest(duplicates, int(duplicates.sum()))
    answer = replace(answer, duplicates=[state.rows[number].name for number in copies])
    if not (among := allowed & ~duplicates & (writers != NONE)).any():
        return replace(answer, problem="no evidence: no labelled page is left to compare it with")

    nearest = _pages_of_nearest_writers(scores, among, writers)
    evidence = likeness.evidence(query.vector, query.strokes, np.concatenate(nearest))
    by_writer = np.split(evidence, np.cumsum(list(map(len, nearest)))[:-1])
    ranked = [(of_a_writer(own), its[own.argmax()], own.max()) for its, own in zip(nearest, by_writer, strict=True)]
    totals, pages, bests = zip(*sorted(ranked, reverse=True)[:CANDIDATES], strict=True)
    known, unknown = writer_probabilities(np.array(totals), len(np.unique(writers[among])), query.strokes)
    candidates = [
        Candidate(str(state.rows[page].writer), float(share), match(state, page, scores.cosines[page], best))
        for page, share, best in zip(pages, known, bests, strict=True)
    ]
    verdict = verdict_of(float(known[0]), float(unknown), float(probability(evidence.max())), query.strokes)
    writer, confidence = (candidates[0].writer, known[0]) if verdict == "named" else (None, unknown)
    return replace(answer, verdict=verdict, writer=writer, confidence=float(confidence), candidates=candidates)


def _pages_of_nearest_writers(scores: Scores, among: np.ndarray, writers: np.ndarray) -> list[np.ndarray]:
    found: list[int] = []
    while len(found) <= CANDIDATES and (left := among & ~np.isin(writers, found)).any():
        found += dict.fromkeys(writers[scores.nearest(left, SHORTLIST)].tolist())  # One writer may fill a shortlist.
    return [scores.nearest(among & (writers == writer), PAGES_A_WRITER) for writer in found[: CANDIDATES + 1]]
