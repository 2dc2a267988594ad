"""The coordinates in which k-means works: centred and within [-1, 1], whatever the data's offset, scale and type."""

import math
from typing import NamedTuple

import numpy as np

from ...kernels import cluster
from ...kernels.runtime.arrays import Array, namespace, require_finite, to_host

_ROWS_FOR_ORIGIN = 1024


def unit_scale(reach: float) -> float:
    """The power of two, exact to multiply by, that brings `reach` just under 1."""
    return 2.0 ** -math.frexp(reach)[1]


class Rows(NamedTuple):
    x: Array
    weights: Array


class Frame:
    """Weighted rows, handed out as `kernels.cluster` needs them. No `weights` means 1 for every row."""

    def __init__(self, x: Array, weights: Array | None) -> None:
        self.xp, self.x, self.weights = namespace(x), x, weights
        self.origin, reach = cluster.origin_and_reach(x, 1 + len(x) // _ROWS_FOR_ORIGIN)
        if not math.isfinite(reach):
            require_finite(x, "X")
        self.scale = unit_scale(reach)
        self.weight_scale = cluster.TOTAL_WEIGHT / (len(x) if weights is None else float(weights.sum()))

    def rows(self, indices: Array) -> Rows:
        scale = self.weight_scale
        weights = self.xp.full(len(indices), scale) if self.weights is None else self.weights[indices] * scale
        return Rows(cluster.scaled_rows(self.x, indices, self.origin, self.scale), weights)

    def inward(self, points: np.ndarray) -> Array:
        """From the host to the frame's coordinates and device."""
        return self.xp.asarray(((points - to_host(self.origin)) * self.scale).astype(np.float32, order="C"))

    def outward(self, points: Array) -> np.ndarray:
        """Back to the data's coordinates, in float64 on the host."""
        points = np.divide(to_host(points), self.scale, dtype=np.float64)
        points += to_host(self.origin)
        return points
