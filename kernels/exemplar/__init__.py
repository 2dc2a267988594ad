"""The dual problems of many exemplar SVMs that share their negatives, by Douglas-Rachford splitting (ADMM).

One side of the split solves the problem without its bounds, which for every query is a product with the same matrix
and a correction of rank one. The other side enforces the bounds. From v = 0, a round is

    r = 1 + |v|,  positive = max(0, gain * (1 + coupling . r)),  duals = r @ matrix + positive * coupling,
    error = duals - max(v, 0),  v += step * error

and `error` is how far each negative's margin is from being optimal. Each query stops on its own, so its bits depend
on neither its batch nor the thread count. These steps serve `encoding.exemplars`, and check nothing.
"""

from typing import NamedTuple

import numpy as np

from ..runtime.arrays import Array, backend, namespace

TOLERANCE = np.float32(1e-3)
"""On the length of `error`. The weights' relative error is of about this size."""
CYCLE = 3
"""The step is 1 in every third round and 2 in the others: 1 damps the matrix's extreme directions and 2 its bulk."""


class Duals(NamedTuple):
    negatives: Array
    positive: Array
    converged: Array


def arrange(matrix: Array) -> Array:
    """The shared float32 matrix (n, n), laid out as `solve_duals` reads it on its device."""
    return backend(matrix, __name__).arrange(matrix)


def solve_duals(arranged: Array, couplings: Array, gains: Array, most_rounds: int) -> Duals:
    """For float32 `couplings` (queries, n) and `gains` (queries,), in C order."""
    xp = namespace(couplings)
    duals = Duals(xp.empty_like(couplings), xp.empty_like(gains), xp.empty(len(gains), np.bool_))
    backend(couplings, __name__).solve(arranged, couplings, gains, most_rounds, duals)
    return duals
