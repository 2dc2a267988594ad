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
from .partition import PAIRS_SAMPLED, PRIME, Evidence, Partition, links_of, mean_evidence

BARS = 8
LINKED_GROUPS = 8
RELINKINGS = 3
_FIRST_BAR, _HOPELESS = 5.0, -1.5  # Evidence above the threshold. A link that is hopeless is dropped.


def agglomerate(
    groups: Partition, has_writer: np.ndarray, neighbours: np.ndarray, codes: np.ndarray, gain: Evidence
) -> Partition:
    """Joins groups for as long as that has a mean `gain`, but never two that have writers."""
    is_named = has_writer[groups.labels]
    links = groups.labels[links_of(neighbours)]
    for relinking in range(1 + RELINKINGS):
        before, groups = groups, _merged(groups, is_named, links, gain)
        if relinking and len(groups.sizes) == len(before.sizes) or groups.sizes.max() == 1:
            break
        # A page's neighbours may all lie in its own book, so the groups look for neighbours of their own.
        links = _links_between(groups, codes)
    return groups


def _merged(groups: Partition, is_named: np.ndarray, links: np.ndarray, gain: Evidence) -> Partition:
    bars = iter(np.linspace(_FIRST_BAR, 0, BARS))
    scores = np.full(links.shape[1], np.nan)
    while True:
        count, links = len(groups.sizes), np.sort(links, axis=0).astype(np.int64)
        has_writer = np.bincount(groups.labels, is_named) > 0
        _, distinct = np.unique(links[0] * count + links[1], return_index=True)
        distinct = distinct[(links[0, distinct] != links[1, distinct]) & ~has_writer[links[:, distinct]].all(axis=0)]
        links, scores = links[:, distinct], scores[distinct]
        unknown = np.isnan(scores)
        scores[unknown] = mean_evidence(groups, links[0, unknown], groups, links[1, unknown], gain)
        links, scores = links[:, scores >= _HOPELESS], scores[scores >= _HOPELESS]

        bar = next(bars, 0)
        chosen = _best_of_each(links[:, scores >= bar], scores[scores >= bar], ~has_writer)
        if not chosen.size and bar == 0:
            return groups
        _, joined = connected_components(coo_array((np.ones(chosen.shape[1]), chosen), (count, count)), directed=False)
        groups, links = Partition(joined[groups.labels]), joined[links]
        scores[(np.bincount(joined)[links] > 1).any(axis=0)] = np.nan


def _best_of_each(links: np.ndarray, scores: np.ndarray, may_choose: np.ndarray) -> np.ndarray:
    """Each group chooses at most one link, so no chain of them can lead from one that may not choose to another."""
    ends = links[:, np.argsort(-scores, kind="stable")]
    choosers, firsts = np.unique(ends.T.ravel(), return_index=True)
    return ends[:, firsts[may_choose[choosers]] // 2]


def _links_between(groups: Partition, codes: np.ndarray) -> np.ndarray:
    """From each group of several pages to the groups whose mean code is nearest to its own."""

    def sums(some: np.ndarray) -> np.ndarray:
        group, draw = np.nonzero(np.arange(PAIRS_SAMPLED) < groups.sizes[some, None])
        pages = groups.order[groups.starts[some][group] + draw * PRIME % groups.sizes[some][group]]
        membership = csr_array((np.ones(len(group), np.float32), (group, np.arange(len(group)))))
        return membership @ signs_of(codes[pages, :SHORT_BYTES])

    def search(some: np.ndarray) -> np.ndarray:
        return np.stack([some.repeat(1 + LINKED_GROUPS), index.nearest(sums(some), 1 + LINKED_GROUPS).ravel()])

    index = ShortIndex(np.concatenate([packed(sums(some)) for some in batches(range(len(groups.sizes)))]))
    links = np.hstack(list(ordered_map(search, batches(np.flatnonzero(groups.sizes > 1)), threads.count())))
    return links[:, links[1] >= 0]
