"""Rows divided into clusters, with running sums from which every centre is the exact mean of its rows."""

from ..kernels import cluster
from ..kernels.nearest.search import search
from ..kernels.runtime.arrays import Array, namespace
from .frame import Rows


class Partition:
    """Rows start in no cluster, with the label -1. There must be two centres or more to `improve`."""

    def __init__(self, rows: Rows, centers: Array) -> None:
        self.xp = xp = namespace(centers)
        self.x, self.weights, self.centers = rows.x, rows.weights, centers.copy()
        self.labels = xp.full(len(self.x), -1, xp.int64)
        self.sums = xp.zeros((len(centers), centers.shape[1] + 1), xp.int64)
        self.masses = xp.zeros(len(centers), xp.float64)
        self._leads, self._targets = xp.zeros_like(centers), centers.copy()
        self._sum_of_squares = (rows.squared_norms * rows.weights).sum()

    def improve(self, batch: slice, momentum: float) -> None:
        """Moves a batch's rows to their best clusters.

        Centres drift steadily, so rows go by where they are heading: ahead by their recent steps, each of which counts
        `momentum` times as much as the next.
        """
        x, weights = self.x[batch], self.weights[batch]
        cluster.reassign(x, weights, self.labels[batch], *search(x, self._targets, 2), self.masses, self.sums)
        cluster.follow_means(self.sums, momentum, self.centers, self.masses, self._leads, self._targets)

    def absorb(self, rows: Rows) -> None:
        """Adds further rows to their nearest clusters for good. Afterwards only the centres and masses hold."""
        indices, _ = search(rows.x, self.centers, 1)
        cluster.add_rows(rows.x, rows.weights, indices.ravel(), self.sums)
        cluster.update_means(self.sums, self.centers, self.masses)

    def relabel(self, labels: Array) -> None:
        self.labels, self.sums = labels, self.sums_of(labels, len(self.centers))
        cluster.update_means(self.sums, self.centers, self.masses)
        self._leads, self._targets = self.xp.zeros_like(self.centers), self.centers.copy()

    def sums_of(self, labels: Array, n_clusters: int) -> Array:
        sums = self.xp.zeros((n_clusters, self.sums.shape[1]), self.xp.int64)
        cluster.add_rows(self.x, self.weights, labels, sums)
        return sums

    def inertia(self) -> float:
        """The weighted sum of squared distances from rows to their own centres."""
        squared_sums = self.xp.square(self.sums[:, :-1].astype(self.xp.float64)).sum(axis=1)
        return max(float(self._sum_of_squares - (squared_sums / self.masses.clip(1)).sum()), 0.0)
