"""The coordinates in which k-means works: centred and within [-1, 1], whatever the data's offset, scale and type."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import DTypeLike

from ...kernels import cluster
from ...kernels.nearest.wide import unit_scale
from ...kernels.runtime.arrays import Array, namespace, require_finite, to_host

_ROWS_FOR_ORIGIN = 1024
_MOST_EVEN_WEIGHT = 16
_FINEST_IN_FLOAT32 = 2.0**-11
"""The least size of clusters, as a share of the data's reach, at which float32 still has four digits within them."""


class Rows(NamedTuple):
    x: Array
    weights: Array


class Frame:
    """Weighted rows, handed out as `kernels.cluster` needs them. No `weights` means 1 for every row."""

    def __init__(self, x: Array, weights: Array | None, dtype: DTypeLike = np.float32) -> None:
        self.xp, self.x, self.weights, self.dtype = namespace(x), x, weights, np.dtype(dtype)
        self.origin, reach = cluster.origin_and_reach(x, 1 + len(x) // _ROWS_FOR_ORIGIN)
        if not math.isfinite(reach):
            require_finite(x, "X")
        self.scale = unit_scale(reach)
        total = len(x) if weights is None else float(weights.sum())
        self.weight_scale = cluster.TOTAL_WEIGHT[self.dtype.name] / total

    @property
    def is_even(self) -> bool:
        """Whether a sample stands for all rows, which it does not where a few lie far out or have most of the weight."""
        is_weighed_evenly = self.weights is None or self.weights.max() <= _MOST_EVEN_WEIGHT * self.weights.mean()
        return self.dtype == np.float32 and bool(is_weighed_evenly)

    def is_too_coarse(self, mean_square: float) -> bool:
        """For clusters whose rows have this mean squared distance from their centres, as beside a far outlier."""
        return self.dtype == np.float32 and mean_square < _FINEST_IN_FLOAT32**2

    def in_float64(self) -> "Frame":
        """On the host, which alone keeps float64 sums in a fixed order."""
        return Frame(to_host(self.x), None if self.weights is None else to_host(self.weights), np.float64)

    def rows(self, indices: Array) -> Rows:
        scale = self.weight_scale
        weights = self.xp.full(len(indices), scale) if self.weights is None else self.weights[indices] * scale
        return Rows(cluster.scaled_rows(self.x, indices, self.origin, self.scale, self.dtype), self.xp.ceil(weights))

    def inward(self, points: np.ndarray) -> Array:
        """From the host to the frame's coordinates and device."""
        return self.xp.asarray(((points - to_host(self.origin)) * self.scale).astype(self.dtype, order="C"))

    def outward(self, points: Array) -> np.ndarray:
        """Back to the data's coordinates, in float64 on the host."""
        points = np.divide(to_host(points), self.scale, dtype=np.float64)
        points += to_host(self.origin)
        return points
