"""Rows divided into clusters, with running sums from which every centre is the exact mean of its rows."""

from functools import cached_property

from ...kernels import cluster
from ...kernels.nearest.wide import search
from ...kernels.runtime.arrays import Array, namespace
from .frame import Rows


class Partition:
    """Rows start in no cluster, and must `join` one or be assigned. There must be two centres or more to `improve`."""

    def __init__(self, rows: Rows, centers: Array) -> None:
        self.xp = xp = namespace(centers)
        self.x, self.weights, self.centers = rows.x, rows.weights, centers.copy()
        self.labels = xp.empty(len(self.x), xp.int64)
        self.sums = cluster.empty_sums(centers)
        self.masses = xp.zeros(len(centers), xp.float64)
        self._restart_look_ahead()

    def join(self, batch: slice) -> None:
        """Puts a batch's rows, which are in no cluster yet, in their nearest."""
        x, labels = self.x[batch], self.labels[batch]
        labels[...] = search(x, self.centers, 1)[0].ravel()
        cluster.add_rows(x, self.weights[batch], labels, self.sums)
        cluster.follow_means(self.sums, 0, self.centers, self.masses, self._leads, self._targets)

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

    def assign(self, labels: Array) -> None:
        """Puts the rows, which must be in no cluster yet, in these."""
        cluster.add_rows(self.x, self.weights, labels, self.sums)
        self.replace(labels, self.sums)

    def replace(self, labels: Array, sums: Array) -> None:
        self.labels, self.sums = labels, sums
        cluster.update_means(sums, self.centers, self.masses)
        self._restart_look_ahead()

    def inertia(self) -> float:
        """The weighted sum of squared distances from rows to their own centres."""
        if self.x.itemsize > 4:  # Such rows are clustered so finely that the difference below would cancel.
            return cluster.sum_of_squares(self.x - self.centers[self.labels], self.weights)
        return max(self.sum_of_squares - cluster.explained_squares(self.sums), 0.0)

    @cached_property
    def sum_of_squares(self) -> float:
        return cluster.sum_of_squares(self.x, self.weights)

    def _restart_look_ahead(self) -> None:
        self._leads, self._targets = self.xp.zeros_like(self.centers), self.centers.copy()
