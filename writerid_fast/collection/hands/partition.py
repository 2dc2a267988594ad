"""Pages in groups, and the mean evidence between groups from a sample of their pairs."""

from collections.abc import Callable

import numpy as np

PAIRS_SAMPLED = 32  # Two groups with more pairs of pages than this are judged by a sample of them.
PRIME = 2_654_435_761  # Its multiples visit every pair once, in a scattered order.
_LINKS_AT_ONCE = 1 << 15

Evidence = Callable[[np.ndarray, np.ndarray], np.ndarray]
"""That the pairs of pages with these numbers share a hand."""


class Partition:
    """`labels` gives each page's group, and `order[starts[g]:][:sizes[g]]` the pages of group g."""

    def __init__(self, labels: np.ndarray) -> None:
        _, self.labels, self.sizes = np.unique(labels, return_inverse=True, return_counts=True)
        self.order, self.starts = np.argsort(labels, kind="stable"), np.cumsum(self.sizes) - self.sizes


def links_of(neighbours: np.ndarray) -> np.ndarray:
    """Two rows: each page, once for each of its neighbours, and those."""
    return np.stack([np.arange(len(neighbours)).repeat(neighbours.shape[1]), neighbours.ravel()])


def mean_evidence(
    left: Partition, ones: np.ndarray, right: Partition, others: np.ndarray, evidence: Evidence
) -> np.ndarray:
    """Between each group `ones[i]` of `left` and `others[i]` of `right`, but not between a page and itself."""
    means = np.empty(len(ones))
    for start in range(0, len(ones), _LINKS_AT_ONCE):
        one, other = ones[start : start + _LINKS_AT_ONCE], others[start : start + _LINKS_AT_ONCE]
        pairs = left.sizes[one] * right.sizes[other]
        link, draw = np.nonzero(np.arange(PAIRS_SAMPLED) < pairs[:, None])
        row, column = np.divmod(draw * PRIME % pairs[link], right.sizes[other][link])
        first, second = left.order[left.starts[one][link] + row], right.order[right.starts[other][link] + column]
        counts = first != second
        sums = np.bincount(link, evidence(first, second) * counts)
        means[start : start + len(one)] = sums / np.maximum(np.bincount(link, counts), 1)
    return means
