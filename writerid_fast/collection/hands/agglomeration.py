"""Average linkage for a large collection, along its neighbour lists instead of over all pairs.

In each round every group joins its most alike linked group, if they reach a bar that falls to the threshold.
"""

import numpy as np
from scipy.sparse import coo_array, csr_array
from scipy.sparse.csgraph import connected_components

from ...kernels.runtime import threads
from ...streaming import ordered_map
from ..search.codes import packed
from ..search.scan import SHORT_BYTES, ShortIndex, signs_of
from ..store.vectors import batches
from .neighbours import Neighbourhood

PAIRS_SAMPLED = 32  # Two groups with more pairs of pages than this are judged by a sample of them.
BARS = 8
LINKED_GROUPS = 8
RELINKINGS = 3
_HOPELESS = 0.7  # A link below this share of the threshold is dropped.
_PRIME = 2_654_435_761  # Its multiples visit every pair once, in a scattered order.
_LINKS_AT_ONCE = 1 << 15


class Partition:
    """`labels` gives each page's group, and `order[starts[g]:][:sizes[g]]` the pages of group g."""

    def __init__(self, labels: np.ndarray) -> None:
        self.labels, self.sizes, self.order = labels, np.bincount(labels), np.argsort(labels, kind="stable")
        self.starts = np.cumsum(self.sizes) - self.sizes


def agglomerate(near: Neighbourhood, threshold: float) -> list[np.ndarray]:
    """Each group's pages, the most typical first."""
    pages = np.arange(len(near.codes))
    groups, links = Partition(pages), np.stack([pages.repeat(near.neighbours.shape[1]), near.neighbours.ravel()])
    for _ in range(1 + RELINKINGS):
        before, groups = groups, _merged(groups, links, near, threshold)
        if len(groups.sizes) == len(before.sizes):
            break
        # A page's neighbours may all lie in its own book, so the groups look for neighbours of their own.
        links = _links_between(groups, near.codes)
    typicality = _mean_likeness(Partition(pages), pages, groups, groups.labels, near)
    return np.split(np.lexsort((-typicality, groups.labels)), groups.starts[1:])


def _merged(groups: Partition, links: np.ndarray, near: Neighbourhood, threshold: float) -> Partition:
    bars = iter(np.linspace(1, threshold, BARS + 1)[1:])
    scores = np.full(links.shape[1], np.nan)
    while True:
        count, links = len(groups.sizes), np.sort(links, axis=0).astype(np.int64)
        _, distinct = np.unique(links[0] * count + links[1], return_index=True)
        distinct = distinct[links[0, distinct] != links[1, distinct]]
        links, scores = links[:, distinct], scores[distinct]
        unknown = np.isnan(scores)
        scores[unknown] = _mean_likeness(groups, links[0, unknown], groups, links[1, unknown], near)
        links, scores = links[:, scores >= _HOPELESS * threshold], scores[scores >= _HOPELESS * threshold]

        bar = next(bars, threshold)
        chosen = _best_of_each(links[:, scores >= bar], scores[scores >= bar])
        if not chosen.size and bar == threshold:
            return groups
        _, joined = connected_components(coo_array((np.ones(chosen.shape[1]), chosen), (count, count)), directed=False)
        groups, links = Partition(joined[groups.labels]), joined[links]
        scores[(np.bincount(joined)[links] > 1).any(axis=0)] = np.nan


def _best_of_each(links: np.ndarray, scores: np.ndarray) -> np.ndarray:
    ends = links[:, np.argsort(-scores, kind="stable")]
    _, firsts = np.unique(ends.T.ravel(), return_index=True)
    return ends[:, firsts // 2]


def _mean_likeness(
    left: Partition, ones: np.ndarray, right: Partition, others: np.ndarray, near: Neighbourhood
) -> np.ndarray:
    """Between each group `ones[i]` of `left` and `others[i]` of `right`."""
    means = np.empty(len(ones))
    for first in range(0, len(ones), _LINKS_AT_ONCE):
        one, other = ones[first : first + _LINKS_AT_ONCE], others[first : first + _LINKS_AT_ONCE]
        pairs = left.sizes[one] * right.sizes[other]
        link, draw = np.nonzero(np.arange(PAIRS_SAMPLED) < pairs[:, None])
        row, column = np.divmod(draw * _PRIME % pairs[link], right.sizes[other][link])
        likeness = near.likeness(
            left.order[left.starts[one][link] + row], right.order[right.starts[other][link] + column]
        )
        means[first : first + len(one)] = np.bincount(link, likeness) / np.bincount(link)
    return means


def _links_between(groups: Partition, codes: np.ndarray) -> np.ndarray:
    """From each group of several pages to the groups whose mean code is nearest to its own."""

    def sums(some: np.ndarray) -> np.ndarray:
        group, draw = np.nonzero(np.arange(PAIRS_SAMPLED) < groups.sizes[some, None])
        pages = groups.order[groups.starts[some][group] + draw * _PRIME % groups.sizes[some][group]]
        membership = csr_array((np.ones(len(group), np.float32), (group, np.arange(len(group)))))
        return membership @ signs_of(codes[pages, :SHORT_BYTES])

    def search(some: np.ndarray) -> np.ndarray:
        return np.stack([some.repeat(1 + LINKED_GROUPS), index.nearest(sums(some), 1 + LINKED_GROUPS).ravel()])

    index = ShortIndex(np.concatenate([packed(sums(some)) for some in batches(range(len(groups.sizes)))]))
    links = np.hstack(list(ordered_map(search, batches(np.flatnonzero(groups.sizes > 1)), threads.count())))
    return links[:, links[1] >= 0]
