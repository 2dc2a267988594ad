"""Solves exemplar SVMs in their dual, where one inverse of the negatives' Gram matrix serves every query."""

import numpy as np

from .. import kernels
from ..estimators.symmetric import positive_inverse
from ..kernels.exemplar import arrange, solve_duals
from ..kernels.runtime.arrays import Array, namespace, uses_cuda

MOST_ROWS_PER_COLUMN = {"cpu": 8, "cuda": 64}
"""With more negatives for each dimension, Newton's method on the CPU is quicker than products with an n x n matrix."""
MOST_SHARED_ROWS = 8192
MOST_SQUARED_OFFSET = 1e5
"""The negatives' squared mean over their variance, beyond which float32 is too coarse."""


class SharedInverse:
    """The dual problem, split with the penalty p: all queries use M = (X X' + 1 + ridge)^-1, ridge = p + 1 / cost.

    A query q borders that matrix with k = X q + 1. Its coupling is M k, and its gain is p over the Schur complement,
    q.q + 1 + 1 / its cost - k.M k. Both are expanded about the negatives' mean, or they would cancel in float32.
    """

    def __init__(self, x: Array, mean: Array, centred: Array, variance: float, costs: tuple[float, float]) -> None:
        xp, count, (positive_cost, negative_cost) = namespace(x), len(x), costs
        self._penalty = 1 / negative_cost + 2 * variance  # near the eigenvalues that the active negatives have
        ridge = self._penalty + 1 / negative_cost
        along_mean = xp.einsum("ij,j->i", centred, mean)  # Not by BLAS, whose threads would go on spinning.
        gram = kernels.project(centred, centred) + along_mean[:, None]
        gram += along_mean + (mean * mean).sum() + 1
        gram.ravel()[:: count + 1] += ridge
        inverse = positive_inverse(gram)
        row_sums = inverse.sum(axis=1)
        self._shift, self._row_sums = ridge / count, row_sums.astype(np.float32)
        self._pull_at_mean, self._least_complement = (
            self._shift * float(row_sums.sum()),
            1 / positive_cost + self._shift,
        )
        self._mean, self._ones = mean.astype(np.float32), xp.ones((1, max(x.shape)), np.float32)
        self._probes = xp.concatenate([x, self._mean[None], xp.einsum("i,ij->j", row_sums, x).astype(np.float32)[None]])
        self._columns = xp.ascontiguousarray(x.T)
        self._inverse = inverse.astype(np.float32, order="C")
        self._arranged = arrange(self._inverse * np.float32(self._penalty))

    def weights(self, queries: Array) -> tuple[Array, Array]:
        """Each query's weights, and whether they converged."""
        count, deviations = len(self._inverse), queries - self._mean
        products = kernels.project(deviations, self._probes)
        along_mean, pull = products[:, count], products[:, count + 1] - self._pull_at_mean
        centred, common = products[:, :count] - along_mean[:, None], along_mean - self._shift
        couplings = kernels.project(centred, self._inverse)
        couplings += common[:, None] * self._row_sums + 1 / count
        explained = self._row_totals(centred * couplings) + common * pull
        gains = self._penalty / (self._least_complement + (self._row_totals(deviations * deviations) - explained))
        # About as many rounds as Newton's method would cost from the start.
        duals = solve_duals(self._arranged, couplings, gains, most_rounds=100 + min(queries.shape[1], 4000) // 2)
        weights = (duals.positive / self._penalty)[:, None] * queries
        weights -= kernels.project(duals.negatives / self._penalty, self._columns)
        return weights, duals.converged

    def _row_totals(self, rows: Array) -> Array:
        """Unlike `sum`, in an order that no batch changes."""
        return kernels.project(rows, self._ones[:, : rows.shape[1]])[:, 0]


def share_inverse(negatives: Array, costs: tuple[float, float]) -> SharedInverse | None:
    """None where it does not suit. `costs` weigh the positive's and each negative's hinge² against |w|²."""
    count, dimensions = negatives.shape
    if count > min(MOST_ROWS_PER_COLUMN["cuda" if uses_cuda(negatives) else "cpu"] * dimensions, MOST_SHARED_ROWS):
        return None
    mean = negatives.mean(axis=0, dtype=np.float64)
    centred = (negatives - mean).astype(np.float32)
    variance = float((centred * centred).sum(dtype=np.float64)) / count
    is_precise = float((mean * mean).sum()) <= MOST_SQUARED_OFFSET * variance
    return SharedInverse(negatives, mean, centred, variance, costs) if is_precise else None
