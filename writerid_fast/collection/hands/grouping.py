"""Who shares a hand, without labels: groups of pages, pairs of documents, and changes of hand in a document."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from ...ranking import SoftWhitening
from ..answers import DocumentPair, Group, HandChange
from ..results import StoredPage

MOST_PAGES = 500_000  # Finding every page's neighbours takes a time that grows as their square.
_BEST_COSINES = 0.25, 0.5  # Below, a page has no other of its hand. Above, its best match may be a copy.
PAGES_COMPARED = 3
"""How many pages on each side speak for a change of hand, and how many pairs of pages for a shared one."""
_MOST_LINKED = 32  # pages of a document that are compared with another's, in a large collection

Likeness = Callable[[np.ndarray, np.ndarray], np.ndarray]
"""The scores of `same_hand` for the pairs of pages with these numbers."""


class LinkedPages(NamedTuple):
    """Pages of two documents that are worth comparing, and the score of their most alike pair."""

    ceiling: float
    first: np.ndarray
    second: np.ndarray


def same_hand(stored: np.ndarray, whitening: SoftWhitening, level: float) -> np.ndarray:
    """For every pair of pages a score from 0 to 1, which is 0.5 where their relative cosine equals `level`.

    Whitening shrinks what many pages share, which may be a hand, so the stored vectors count too. Each cosine is
    taken relative to the two pages' best ones, since a few lines resemble even their own hand less than a page does.
    """
    cosines = stored @ stored.T
    cosines += whitening.cosines(stored, cosines)
    cosines /= 2
    np.fill_diagonal(cosines, 0)
    scales = scales_of(cosines.max(axis=1), level)
    return relative(cosines, scales, scales[:, None])


def scales_of(best_cosines: np.ndarray, level: float) -> np.ndarray:
    return np.sqrt(2 * level * best_cosines.clip(*_BEST_COSINES))


def relative(cosines: np.ndarray, one_scale: np.ndarray, other_scale: np.ndarray) -> np.ndarray:
    """In place."""
    cosines /= one_scale
    cosines /= other_scale
    return cosines.clip(0, 1, out=cosines)


def group_pages(pages: list[StoredPage], likeness: np.ndarray, threshold: float) -> list[Group]:
    """Average linkage, until no two groups are as alike as `threshold`. The largest group comes first."""
    from scipy.cluster.hierarchy import fcluster, linkage
    from scipy.spatial.distance import squareform

    labels = np.zeros(len(pages), int)
    if len(pages) > 1:
        labels = fcluster(linkage(squareform(1 - likeness, checks=False), "average"), 1 - threshold, "distance")
    hands = [np.flatnonzero(labels == label) for label in np.unique(labels)]
    return named_groups(pages, (h[np.argsort(-likeness[np.ix_(h, h)].sum(axis=1), kind="stable")] for h in hands))


def named_groups(pages: list[StoredPage], hands: Iterable[np.ndarray]) -> list[Group]:
    groups = [Group([pages[i].name for i in hand], sorted({pages[i].document for i in hand})) for hand in hands]
    return sorted(groups, key=lambda group: (-len(group.pages), min(group.pages)))


def document_pairs(
    pages: list[StoredPage], likeness: Likeness, links: Iterable[LinkedPages], top: int | None
) -> list[DocumentPair]:
    """Documents may hold several hands each, so only their most alike pages count. The best link comes first."""
    pairs: list[DocumentPair] = []
    for ceiling, firsts, seconds in links:
        if top and len(pairs) >= top:
            pairs = sorted(pairs, key=lambda pair: -pair.score)[:top]
            if ceiling <= pairs[-1].score:  # No later pair can do better.
                break
        rows, columns = _all_pairs(firsts, seconds)
        scores = likeness(rows, columns)
        first, second = pages[rows[scores.argmax()]], pages[columns[scores.argmax()]]
        score = float(np.sort(scores)[-PAGES_COMPARED:].mean())
        pairs.append(DocumentPair(first.document, second.document, score, first.name, second.name))
    return sorted(pairs, key=lambda pair: -pair.score)[:top]


def all_links(documents: list[np.ndarray], likeness: np.ndarray) -> Iterator[LinkedPages]:
    order = np.concatenate(documents)
    starts = np.cumsum([0, *map(len, documents)])[:-1]
    ceilings = np.maximum.reduceat(np.maximum.reduceat(likeness[np.ix_(order, order)], starts), starts, axis=1)
    firsts, seconds = np.triu_indices(len(documents), 1)
    for pair in np.argsort(-ceilings[firsts, seconds], kind="stable"):
        yield LinkedPages(ceilings[firsts[pair], seconds[pair]], documents[firsts[pair]], documents[seconds[pair]])


def near_links(documents: list[np.ndarray], neighbours: np.ndarray, likeness: Likeness) -> Iterator[LinkedPages]:
    """For the documents that `neighbours` links: their best linked pages, filled up with their other ones."""
    homes = np.empty(len(neighbours), np.int64)
    homes[np.concatenate(documents)] = np.arange(len(documents)).repeat(list(map(len, documents)))
    links = np.stack([np.arange(len(neighbours)).repeat(neighbours.shape[1]), neighbours.ravel()])
    links = links[:, homes[links[0]] != homes[links[1]]]
    links = np.where(homes[links[0]] < homes[links[1]], links, links[::-1])
    scores, pairs = likeness(*links), homes[links[0]] * len(documents) + homes[links[1]]
    order = np.lexsort((-scores, pairs))
    _, starts, counts = np.unique(pairs[order], return_index=True, return_counts=True)
    for pair in np.argsort(-scores[order[starts]], kind="stable"):
        best = order[starts[pair] :][: counts[pair]]
        sides = (dict.fromkeys([*ends, *documents[homes[ends[0]]][:_MOST_LINKED]]) for ends in links[:, best])
        yield LinkedPages(scores[best[0]], *(np.array(list(side)[:_MOST_LINKED]) for side in sides))


def hand_changes(pages: list[StoredPage], likeness: Likeness, threshold: float) -> list[HandChange]:
    changes = []
    for numbers in by_document(pages):
        earlier = (np.arange(len(numbers))[:, None] - np.arange(1, PAGES_COMPARED + 1)).clip(0)
        gains = likeness(numbers[earlier].ravel(), numbers.repeat(PAGES_COMPARED)).reshape(earlier.shape) - threshold
        for (start, cut), (_, end) in pairwise(pairwise(_best_runs(gains))):
            across = _all_pairs(numbers[start:cut][-PAGES_COMPARED:], numbers[cut:end][:PAGES_COMPARED])
            before, after = pages[numbers[cut - 1]], pages[numbers[cut]]
            changes.append(HandChange(before.document, before.name, after.name, 1 - float(likeness(*across).mean())))
    return changes


def _best_runs(gains: np.ndarray) -> list[int]:
    """The bounds of the runs that keep together the most gain between nearby pages, by dynamic programming.

    `gains[page, d]` is the gain of keeping a page with the one d + 1 before it.
    """
    best, starts = 0.0, [0]
    totals: dict[int, float] = {}  # By the start of the last run.
    for page, within in enumerate(gains.astype(float).cumsum(axis=1).tolist()):
        totals = {start: total + within[min(page - start, PAGES_COMPARED) - 1] for start, total in totals.items()}
        totals[page] = best
        starts.append(max(totals, key=totals.__getitem__))
        best = totals[starts[-1]]
        if len(totals) > PAGES_COMPARED:  # The two oldest gain alike from now on, so the worse can never win.
            oldest, second, *_ = totals
            del totals[second if totals[oldest] >= totals[second] else oldest]
    bounds = [len(gains)]
    while bounds[-1]:
        bounds.append(starts[bounds[-1]])
    return bounds[::-1]


def _all_pairs(firsts: np.ndarray, seconds: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    return firsts.repeat(len(seconds)), np.tile(seconds, len(firsts))


def by_document(pages: list[StoredPage]) -> list[np.ndarray]:
    """Each document's pages in reading order, in which 9 comes before 10."""

    def reading_order(number: int) -> list[str | int]:
        page = pages[number]  # By its file, since a name may have gained folders.
        parts = re.split(r"(\d+)", page.name if page.source is None else f"{page.source}#{page.frame}")
        return [int(part) if position % 2 else part for position, part in enumerate(parts)]

    documents = defaultdict(list)
    for number in sorted(range(len(pages)), key=reading_order):
        documents[pages[number].document].append(number)
    return [np.array(numbers) for _, numbers in sorted(documents.items())]
