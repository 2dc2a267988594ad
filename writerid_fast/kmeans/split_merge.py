"""Moves centres from where they are least needed to where they help most, all at once.

Joining two groups of masses m and n whose means are d apart raises the inertia by exactly d² m n / (m + n) (Ward),
and cutting one in two lowers it by as much. A round pairs the cheapest merges with the best cuts for as long as the
pair gains. That does for a random start what k-means++ does one centre at a time, and an empty cluster, which is
free to take, is revived by the same rule.
"""

from ..kernels import cluster
from ..kernels.nearest.search import search
from ..kernels.runtime.arrays import Array, namespace
from .partition import Partition

_MOST_ROUNDS = 16
_SHARE_WORTH_ANOTHER_ROUND = 0.02


def split_and_merge(partition: Partition, merge: bool = True) -> bool:
    """Runs rounds until few centres move, and says whether any did. Without `merge`, only empty clusters do."""
    for earlier_rounds in range(_MOST_ROUNDS):
        moved = _round(partition, merge)
        if moved <= _SHARE_WORTH_ANOTHER_ROUND * len(partition.centers):
            return moved + earlier_rounds > 0
    return True


def _round(partition: Partition, merge: bool) -> int:
    xp = partition.xp
    halves = cluster.bisect(partition.x, partition.labels, partition.centers)
    gains = _split_gains(partition.sums_of(halves, 2 * len(partition.centers)))
    partners, costs = _merges(partition.centers, partition.masses)
    if not merge:
        costs[partition.masses > 0] = xp.inf
    if gains.max() <= costs.min():
        return 0
    costs[~_are_disjoint(partners, xp.where(partition.masses == 0, -1.0, costs))] = xp.inf
    freed, split = costs.argsort(), (-gains).argsort()
    n_gainful = int((gains[split] > costs[freed]).sum())
    freed, split = freed[:n_gainful], split[:n_gainful]
    is_merging = xp.zeros(len(costs), bool)
    is_merging[freed] = is_merging[partners[freed]] = True
    split = split[~is_merging[split]]
    freed = freed[: len(split)]
    if not len(split):
        return 0

    new_label = xp.arange(2 * len(costs)) // 2
    new_label[2 * freed] = new_label[2 * freed + 1] = partners[freed]
    new_label[2 * split + 1] = freed
    partition.relabel(new_label[halves])
    return len(split)


def _ward(distances: Array, masses: Array, other_masses: Array) -> Array:
    return distances**2 * (masses * other_masses / (masses + other_masses).clip(1))


def _split_gains(half_sums: Array) -> Array:
    xp = namespace(half_sums)
    means, masses = xp.zeros(half_sums[:, :-1].shape, xp.float32), xp.empty(len(half_sums), xp.float64)
    cluster.update_means(half_sums, means, masses)
    distances = xp.sqrt(xp.square(means[::2] - means[1::2]).sum(axis=1))
    return _ward(distances, masses[::2], masses[1::2])


def _merges(centers: Array, masses: Array) -> tuple[Array, Array]:
    """Each cluster's nearest other and the cost of joining it. An empty cluster needs no other, and gets itself."""
    xp = namespace(centers)
    indices, distances = search(centers, centers, 2)
    own = xp.arange(len(centers))
    partners = xp.where(masses == 0, own, xp.where(indices[:, 0] == own, indices[:, 1], indices[:, 0]))
    return partners, _ward(distances[:, 1], masses, masses[partners])


def _are_disjoint(partners: Array, costs: Array) -> Array:
    """Marks each merge that is the cheapest to need either of its two clusters."""
    xp = namespace(costs)
    rank = xp.empty(len(costs), xp.int32)
    rank[costs.argsort()] = xp.arange(len(costs))
    first_claim = rank.copy()
    xp.minimum.at(first_claim, partners, rank)
    return (first_claim == rank) & (first_claim[partners] == rank)
