"""The nearest one or two centres of each point, and the paper's ratio filter (its equation 1)."""

from typing import NamedTuple

import numpy as np

from ..runtime.arrays import Array, Caller, is_plain
from .search import refuse
from .wide import search_floats


class Neighbors(NamedTuple):
    indices: Array
    distances: Array


def nearest(x: Array, centers: Array, k: int = 2) -> Neighbors:
    """The `k` (1 or 2) nearest of `centers` (K, D) to each row of `x` (n, D), nearest first.

    Returns int64 indices and float32 Euclidean distances, each (n, k). Labels are those of float64 arithmetic except
    within float32 ties; equal centres go to the lowest index. No n x K matrix is formed.
    """
    if k not in (1, 2):
        raise ValueError(f"k must be 1 or 2, not {k!r}")
    if is_plain(x) and is_plain(centers):
        return Neighbors._make(_checked_search(x, centers, int(k)))
    with Caller(x) as caller:
        x, centers = caller.take_floats(x, "x", 2), caller.take_floats(centers, "centers", 2)
        indices, distances = _checked_search(x, centers, int(k))
        if distances.itemsize > 4:
            if distances.size and distances.max() > np.finfo(np.float32).max:
                refuse(x=x, centers=centers)
            distances = distances.astype(np.float32)
        return Neighbors(caller.give(indices), caller.give(distances))


def ratio_filter(x: Array, centers: Array, max_ratio: float = 0.9) -> Array:
    """Each row's nearest centre, or -1 where d1 / d2 > `max_ratio`: it lies near the border between two clusters.

    A point on two equal centres has the ratio 1.
    """
    if not max_ratio >= 0:
        raise ValueError(f"max_ratio must be 0 or more, not {max_ratio!r}")
    with Caller(x) as caller:
        indices, distances = _checked_search(
            caller.take_floats(x, "x", 2), caller.take_floats(centers, "centers", 2), 2
        )
        labels = indices[:, 0]
        if max_ratio >= 1:
            return caller.give(labels.copy())
        first, second = distances[:, 0], distances[:, 1]
        return caller.give(caller.xp.where((first > max_ratio * second) | (second == 0), -1, labels))


def _checked_search(x: Array, centers: Array, k: int) -> tuple[Array, Array]:
    width, centers_width = x.shape[1], centers.shape[1]
    if width != centers_width or not width:
        raise ValueError(f"x has {width} columns and centers has {centers_width}: they must be equal, above 0")
    if len(centers) < k:
        raise ValueError(f"centers has {len(centers)} rows, too few to find the {k} nearest")
    return search_floats(x, centers, k)
