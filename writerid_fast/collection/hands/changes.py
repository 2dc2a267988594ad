"""Where the hand changes from one page of a document to the next."""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np

from ..search.state import NONE, State
from .pairs import Pairs

PAGES_COMPARED = 3
"""How many earlier pages speak for a page's hand."""
_MOST_CHANGE_COST = 2.0
_DISCOUNT = 0.5  # Neighbours need not stand out from a crowd of similar hands as far as strangers must.


def runs_of(state: State, pairs: Pairs, least: float, writers: np.ndarray) -> Iterator[list[np.ndarray]]:
    """Each document's pages, cut into runs of one hand. No run has two `writers`."""
    documents = state.documents_in_order
    earlier = [
        pages[(np.arange(len(pages))[:, None] - np.arange(1, PAGES_COMPARED + 1)).clip(0)] for pages in documents
    ]
    if not documents:
        return
    later = np.concatenate(documents).repeat(PAGES_COMPARED)
    gains = pairs.evidence(np.concatenate(earlier, axis=None), later, _DISCOUNT).reshape(-1, PAGES_COMPARED)
    ends = np.cumsum(list(map(len, documents)))
    for pages, own in zip(documents, np.split(gains - least, ends[:-1]), strict=True):
        yield np.split(
            pages, np.flatnonzero(_as_labelled(_settled(_likeliest_starts(own), own), own[:, 0], writers[pages]))
        )


def _likeliest_starts(gains: np.ndarray) -> np.ndarray:
    """Which pages begin a new hand, by Viterbi's algorithm over the length of the run so far.

    `gains[page, d]` are the log odds that a page shares the hand of the one d + 1 before it. A change costs the more,
    the more often neighbours agree: much in a book, and nothing in a folder of loose pages.
    """
    agreeing = np.count_nonzero(gains[1:, 0] > 0)
    cost = float(np.clip(np.log((agreeing + 2) / (len(gains) - agreeing)), 0, _MOST_CHANGE_COST))
    totals, origins = [0.0] + [-np.inf] * (PAGES_COMPARED - 1), []
    for means in (gains[1:].cumsum(axis=1) / np.arange(1, PAGES_COMPARED + 1)).tolist():
        kept = [total + mean for total, mean in zip(totals, means, strict=True)]
        longest = PAGES_COMPARED - 1 if kept[-1] >= kept[-2] else PAGES_COMPARED - 2
        origins.append([totals.index(max(totals)), *range(PAGES_COMPARED - 2), longest])
        totals = [max(totals) - cost, *kept[:-2], kept[longest]]
    starts, length = np.zeros(len(gains), bool), totals.index(max(totals))
    for page in range(len(gains) - 1, 0, -1):
        starts[page], length = length == 0, origins[page - 1][length]
    return starts


def _settled(starts: np.ndarray, gains: np.ndarray) -> np.ndarray:
    """A run's last page, which may be in both hands, goes to the next run if it is more like that."""
    bounds = [0, *np.flatnonzero(starts).tolist(), len(starts)]
    for (first, cut), (_, end) in pairwise(pairwise(bounds)):
        earlier = gains[cut - 1, : cut - 1 - first]
        later = gains[cut:end][:PAGES_COMPARED].diagonal()
        if len(earlier) and later.mean() > earlier.mean():
            starts[cut - 1 : cut + 1] = True, False
    return starts


def _as_labelled(starts: np.ndarray, gains: np.ndarray, writers: np.ndarray) -> np.ndarray:
    """No change between neighbours by one writer, and one between any two writers, where it is likeliest."""
    for earlier, later in pairwise(np.flatnonzero(writers != NONE).tolist()):
        between = slice(earlier + 1, later + 1)
        if writers[earlier] == writers[later]:
            starts[later] &= later > earlier + 1
        elif not starts[between].any():
            starts[earlier + 1 + gains[between].argmin()] = True
    return starts
