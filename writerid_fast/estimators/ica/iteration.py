"""FastICA's two fixed-point iterations (Hyvärinen 1999), on whichever device holds the data.

In a round, only the scalars that decide whether to go on reach the host.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ...kernels.decorrelate.plain import plain_decorrelate
from ...kernels.runtime.arrays import Array, namespace

Step = Callable[[Array], Array]


class Solution(NamedTuple):
    unmixing: Array
    """Orthogonal, in float64."""
    rounds: int
    change: float
    """In the last round, for the component that moved most."""


def parallel(update: Step, decorrelate: Step, start: Array, tol: float, max_iter: int) -> Solution:
    """Moves all components at once, and decorrelates them symmetrically."""
    w, rounds, change = plain_decorrelate(start), 0, np.inf
    while rounds < max_iter and not change < tol:
        previous, w = w, decorrelate(update(w))
        rounds, change = rounds + 1, _change(previous, w)
    return Solution(plain_decorrelate(w), rounds, change)


def deflation(update: Step, start: Array, tol: float, max_iter: int) -> Solution:
    """Finds one component at a time, orthogonal to those before it."""
    unmixing = start.copy()
    most_rounds, most_change = 0, 0.0
    for index in range(len(start)):
        found = unmixing[:index]
        w, rounds, change = _unit(start[index : index + 1]), 0, np.inf
        while rounds < max_iter and not change < tol:
            previous, w = w, update(w).astype(np.float64)
            w = _unit(w - (w @ found.T) @ found)
            rounds, change = rounds + 1, _change(previous, w)
        unmixing[index] = w[0]
        most_rounds, most_change = max(most_rounds, rounds), max(most_change, change)
    return Solution(unmixing, most_rounds, most_change)


def _unit(row: Array) -> Array:
    return row / namespace(row).sqrt((row * row).sum())


def _change(before: Array, after: Array) -> float:
    """The largest 1 - |cosine| between unit rows, as half a squared distance, which float32 resolves far better."""
    signs = namespace(after).copysign(1, (before * after).sum(axis=1, keepdims=True))
    change = float(((after - signs * before) ** 2).sum(axis=1).max()) / 2
    if not np.isfinite(change):
        raise ValueError("FastICA's update is zero or not finite: check fun, w_init and, with whiten=False, X")
    return change
