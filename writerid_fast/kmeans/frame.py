"""The coordinates in which k-means works: centred and within [-1, 1], whatever the data's offset, scale and type."""

import math
from typing import NamedTuple

from ..kernels import cluster
from ..kernels.runtime.arrays import Array, namespace, require_finite

_ROWS_FOR_ORIGIN = 1024


def unit_scale(reach: float) -> float:
    """The power of two, exact to multiply by, that brings `reach` just under 1."""
    return 2.0 ** -math.frexp(reach)[1]


class Rows(NamedTuple):
    x: Array
    squared_norms: Array
    weights: Array


class Frame:
    """Weighted rows, handed out as `kernels.cluster` needs them. No `weights` means 1 for every row."""

    def __init__(self, x: Array, weights: Array | None) -> None:
        self.xp = xp = namespace(x)
        self.x, self.weights = x, weights
        # Only float64 can hold columns whose offsets differ by more than the sums resolve; one range is quicker.
        axis = 0 if x.dtype == xp.float64 else None
        low, high = x.min(axis=axis), x.max(axis=axis)
        if not xp.isfinite(xp.maximum(-low, high)).all():
            require_finite(x, "X")
        self.origin = x[:: 1 + len(x) // _ROWS_FOR_ORIGIN].mean(axis=0, dtype=xp.float64)
        reach = float(xp.maximum(high - self.origin, self.origin - low).max())
        self.scale = unit_scale(reach)
        self.weight_scale = cluster.TOTAL_WEIGHT / (len(x) if weights is None else float(weights.sum()))

    def rows(self, indices: Array) -> Rows:
        weights = self.xp.ones(len(indices)) if self.weights is None else self.weights[indices]
        return Rows(*cluster.scaled_rows(self.x, indices, self.origin, self.scale), weights * self.weight_scale)

    def inward(self, points: Array) -> Array:
        return ((points - self.origin) * self.scale).astype(self.xp.float32, order="C")

    def outward(self, points: Array) -> Array:
        return points.astype(self.xp.float64) / self.scale + self.origin
