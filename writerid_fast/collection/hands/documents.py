"""The pairs of documents that are likeliest to share a hand."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from ...ranking.same_hand import probability
from ..answers import DocumentPair
from ..results import StoredPage
from .partition import Evidence, links_of

if TYPE_CHECKING:
    from .pairs import Pairs

_PAIRS_COMPARED = 3
_MOST_LINKED = 32  # pages of a document that are compared with another's, in a large collection


class LinkedPages(NamedTuple):
    """Pages of two documents that are worth comparing, and the evidence of their most alike pair."""

    ceiling: float
    first: np.ndarray
    second: np.ndarray


def document_pairs(pages: list[StoredPage], pairs: "Pairs", top: int | None) -> list[DocumentPair]:
    """Documents may hold several hands each, so only their most alike pages count. The best link comes first."""
    found: list[tuple[float, DocumentPair]] = []
    for ceiling, firsts, seconds in pairs.links():
        if top and len(found) >= top:
            found = sorted(found, key=lambda both: -both[0])[:top]
            if ceiling <= found[-1][0]:  # No later pair can do better.
                break
        rows, columns = all_pairs(firsts, seconds)
        scores = pairs.evidence(rows, columns, discount=1)
        best = np.argsort(-scores, kind="stable")[:_PAIRS_COMPARED]
        first, second = pages[rows[best[0]]], pages[columns[best[0]]]
        shared = float(probability(pairs.evidence(rows[best], columns[best]).mean()))
        found.append(
            (scores[best].mean(), DocumentPair(first.document, second.document, shared, first.name, second.name))
        )
    return [pair for _, pair in sorted(found, key=lambda both: -both[0])[:top]]


def all_links(documents: list[np.ndarray], evidence: np.ndarray) -> Iterator[LinkedPages]:
    order = np.concatenate(documents)
    starts = np.cumsum([0, *map(len, documents)])[:-1]
    ceilings = np.maximum.reduceat(np.maximum.reduceat(evidence[np.ix_(order, order)], starts), starts, axis=1)
    firsts, seconds = np.triu_indices(len(documents), 1)
    for pair in np.argsort(-ceilings[firsts, seconds], kind="stable"):
        yield LinkedPages(ceilings[firsts[pair], seconds[pair]], documents[firsts[pair]], documents[seconds[pair]])


def near_links(documents: list[np.ndarray], neighbours: np.ndarray, evidence: Evidence) -> Iterator[LinkedPages]:
    """For the documents that `neighbours` links: their best linked pages, filled up with their other ones."""
    homes = np.full(len(neighbours), -1)  # Regions have none.
    homes[np.concatenate(documents)] = np.arange(len(documents)).repeat(list(map(len, documents)))
    links = links_of(neighbours)
    links = links[:, (homes[links[0]] != homes[links[1]]) & (homes[links] >= 0).all(axis=0)]
    links = np.where(homes[links[0]] < homes[links[1]], links, links[::-1])
    scores, pairs = evidence(*links), homes[links[0]] * len(documents) + homes[links[1]]
    order = np.lexsort((-scores, pairs))
    _, starts, counts = np.unique(pairs[order], return_index=True, return_counts=True)
    for pair in np.argsort(-scores[order[starts]], kind="stable"):
        best = order[starts[pair] :][: counts[pair]]
        sides = (dict.fromkeys([*ends, *documents[homes[ends[0]]][:_MOST_LINKED]]) for ends in links[:, best])
        yield LinkedPages(scores[best[0]], *(np.array(list(side)[:_MOST_LINKED]) for side in sides))


def all_pairs(firsts: np.ndarray, seconds: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    return firsts.repeat(len(seconds)), np.tile(seconds, len(firsts))
