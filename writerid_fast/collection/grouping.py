"""Who shares a hand, without labels: groups of pages, pairs of documents, and changes of hand in a document."""

import re
from collections import defaultdict
from itertools import pairwise

import numpy as np

from .results import DocumentPair, Group, HandChange, StoredPage

MOST_PAGES = 10_000  # Every pair of pages is held in memory.
_BEST_COSINES = 0.25, 0.5  # Below, a page has no other of its hand. Above, its best match may be a copy.
PAGES_COMPARED = 3
"""How many pages on each side speak for a change of hand, and how many pairs of pages for a shared one."""


def same_hand(stored: np.ndarray, whitened: np.ndarray, level: float) -> np.ndarray:
    """For every pair of pages a score from 0 to 1, which is 0.5 where their relative cosine equals `level`.

    Whitening shrinks what many pages share, which may be a hand, so the stored vectors count too. Each cosine is
    taken relative to the two pages' best ones, since a few lines resemble even their own hand less than a page does.
    """
    cosines = (stored @ stored.T + whitened @ whitened.T) / 2
    np.fill_diagonal(cosines, 0)
    scales = np.sqrt(2 * level * cosines.max(axis=1).clip(*_BEST_COSINES))
    cosines /= scales
    cosines /= scales[:, None]
    return cosines.clip(0, 1, out=cosines)


def group_pages(pages: list[StoredPage], likeness: np.ndarray, threshold: float) -> list[Group]:
    """Average linkage, until no two groups are as alike as `threshold`. The largest group comes first."""
    from scipy.cluster.hierarchy import fcluster, linkage
    from scipy.spatial.distance import squareform

    labels = np.zeros(len(pages), int)
    if len(pages) > 1:
        labels = fcluster(linkage(squareform(1 - likeness, checks=False), "average"), 1 - threshold, "distance")
    groups = []
    for label in np.unique(labels):
        members = np.flatnonzero(labels == label)
        typical = members[np.argsort(-likeness[np.ix_(members, members)].sum(axis=1), kind="stable")]
        groups.append(Group([pages[i].name for i in typical], sorted({pages[i].document for i in members})))
    return sorted(groups, key=lambda group: (-len(group.pages), min(group.pages)))


def document_pairs(pages: list[StoredPage], likeness: np.ndarray, top: int | None) -> list[DocumentPair]:
    """Documents may hold several hands each, so only their most alike pages count."""
    documents = _by_document(pages)
    order = np.concatenate(list(documents.values()))
    starts = np.cumsum([0, *map(len, documents.values())])[:-1]
    ceilings = np.maximum.reduceat(np.maximum.reduceat(likeness[np.ix_(order, order)], starts), starts, axis=1)
    firsts, seconds = np.triu_indices(len(documents), 1)
    names, pairs = list(documents), list[DocumentPair]()
    for pair in np.argsort(-ceilings[firsts, seconds], kind="stable"):
        if top and len(pairs) >= top:
            pairs = sorted(pairs, key=lambda pair: -pair.score)[:top]
            if ceilings[firsts[pair], seconds[pair]] <= pairs[-1].score:  # No later pair can do better.
                break
        first, second = names[firsts[pair]], names[seconds[pair]]
        block = likeness[np.ix_(documents[first], documents[second])]
        row, column = np.unravel_index(block.argmax(), block.shape)
        score = float(np.sort(block, axis=None)[-PAGES_COMPARED:].mean())
        shown = pages[documents[first][row]].name, pages[documents[second][column]].name
        pairs.append(DocumentPair(first, second, score, *shown))
    return sorted(pairs, key=lambda pair: -pair.score)[:top]


def hand_changes(pages: list[StoredPage], likeness: np.ndarray, threshold: float) -> list[HandChange]:
    changes = []
    for document, numbers in _by_document(pages).items():
        within = likeness[np.ix_(numbers, numbers)]
        bounds = _best_runs(within - threshold)
        for (start, cut), (_, end) in pairwise(pairwise(bounds)):
            across = within[max(start, cut - PAGES_COMPARED) : cut, cut : min(end, cut + PAGES_COMPARED)]
            before, after = pages[numbers[cut - 1]].name, pages[numbers[cut]].name
            changes.append(HandChange(document, before, after, 1 - float(across.mean())))
    return changes


def _best_runs(gains: np.ndarray) -> list[int]:
    """The bounds of the runs that keep together the most gain between nearby pages, by dynamic programming."""
    totals, starts = np.zeros(len(gains) + 1), [0]
    kept = np.zeros(len(gains))  # The gain within the run from each page to the current one.
    for page in range(len(gains)):
        for earlier in range(max(0, page - PAGES_COMPARED), page):
            kept[: earlier + 1] += gains[earlier, page]
        options = totals[: page + 1] + kept[: page + 1]
        totals[page + 1] = options.max()
        starts.append(int(options.argmax()))
    bounds = [len(gains)]
    while bounds[0]:
        bounds.insert(0, starts[bounds[0]])
    return bounds


def _by_document(pages: list[StoredPage]) -> dict[str, list[int]]:
    """Each document's pages in reading order, in which 9 comes before 10."""

    def reading_order(number: int) -> list[str | int]:
        parts = re.split(r"(\d+)", pages[number].name)
        return [int(part) if position % 2 else part for position, part in enumerate(parts)]

    documents = defaultdict(list)
    for number in sorted(range(len(pages)), key=reading_order):
        documents[pages[number].document].append(number)
    return dict(sorted(documents.items()))
