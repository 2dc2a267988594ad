"""Moves centres from where they are least needed to where they help most, all at once.

Joining two groups of masses m and n whose means are d apart raises the inertia by exactly d² m n / (m + n) (Ward),
and cutting one in two lowers it by as much. A round pairs the cheapest merges with the best cuts for as long as the
pair gains. That does for a random start what k-means++ does one centre at a time, and an empty cluster, which is
free to take, is revived by the same rule.

The choice needs a few numbers a cluster and dozens of small steps, so it is made on the host.
"""

import numpy as np

from ...kernels import cluster
from ...kernels.nearest.wide import search
from ...kernels.runtime.arrays import to_host
from .partition import Partition

_MOST_ROUNDS = 16
_SHARE_WORTH_ANOTHER_ROUND = 0.02


def split_and_merge(partition: Partition, merge: bool = True) -> bool:
    """Runs rounds until few centres move, and says whether any did. Without `merge`, only empty clusters do."""
    if len(partition.centers) == 2 and partition.masses.all():  # A merge would take both, and leave none to split.
        return False
    for earlier_rounds in range(_MOST_ROUNDS):
        moved = _round(partition, merge)
        if moved <= _SHARE_WORTH_ANOTHER_ROUND * len(partition.centers):
            return moved + earlier_rounds > 0
    return True


def _round(partition: Partition, merge: bool) -> int:
    halves, far_sums = cluster.bisect(partition.x, partition.weights, partition.labels, partition.centers)
    findings = (cluster.split_gains(partition.sums, far_sums), *search(partition.centers, partition.centers, 2))
    masses, gains, neighbors, distances = map(to_host, (partition.masses, *findings))
    partners, costs = _merges(neighbors, distances[:, 1], masses)
    if not merge:
        costs[masses > 0] = np.inf
    if gains.max() <= costs.min():
        return 0
    costs[~_are_disjoint(partners, np.where(masses == 0, -1.0, costs))] = np.inf
    freed, split = costs.argsort(), (-gains).argsort()
    n_gainful = int((gains[split] > costs[freed]).sum())
    freed, split = freed[:n_gainful], split[:n_gainful]
    is_merging = np.zeros(len(costs), bool)
    is_merging[freed] = is_merging[partners[freed]] = True
    split = split[~is_merging[split]]
    freed = freed[: len(split)]
    if not len(split):
        return 0

    new_label = np.arange(2 * len(costs)) // 2
    new_label[2 * freed] = new_label[2 * freed + 1] = partners[freed]
    new_label[2 * split + 1] = freed
    partition.replace(*cluster.regroup(halves, partition.sums, far_sums, partition.xp.asarray(new_label)))
    return len(split)


def _merges(neighbors: np.ndarray, distances: np.ndarray, masses: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each cluster's nearest other and the cost of joining it. An empty cluster needs no other, and gets itself."""
    own = np.arange(len(masses))
    partners = np.where(masses == 0, own, np.where(neighbors[:, 0] == own, neighbors[:, 1], neighbors[:, 0]))
    return partners, distances**2 * (masses * masses[partners] / (masses + masses[partners]).clip(1))


def _are_disjoint(partners: np.ndarray, costs: np.ndarray) -> np.ndarray:
    """Marks each merge that is the cheapest to need either of its two clusters."""
    rank = np.empty(len(costs), np.int64)
    rank[costs.argsort()] = np.arange(len(costs))
    first_claim = rank.copy()
    np.minimum.at(first_claim, partners, rank)
    return (first_claim == rank) & (first_claim[partners] == rank)
