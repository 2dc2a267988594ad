"""Exemplar SVM feature encoding (the paper's equations 5 and 6), with all that the queries share computed once."""

import logging
from functools import cached_property

import numpy as np

from .. import kernels
from ..kernels.exemplar import arrange, newton, solve_duals
from ..kernels.runtime.arrays import Array, Caller, namespace, require_finite, to_host

logger = logging.getLogger(__name__)

DEFAULT_C = 1.0
"""For vectors of unit length; docs/estimators.md gives the reasons."""
MOST_ROWS_PER_COLUMN = 32
"""With more negatives than this for each dimension, Newton's method is quicker than products with an n x n matrix."""
MOST_SHARED_ROWS = 16_384
MOST_SQUARED_OFFSET = 1e5
"""The negatives' squared mean over their variance, beyond which float32 is too coarse."""
_VALUES_PER_BLOCK = 2**24


class Exemplars:
    """Turns a query into w / |w|, for the linear SVM (w, b) that has it as the one positive against the negatives.

    That SVM minimises (|w|² + b²) / 2 + the sum of c * max(0, 1 - y (w.x + b))², where the positive's c and the sum of
    the negatives' are both C (n + 1) / 2: scikit-learn's `LinearSVC(C=C, class_weight="balanced")`.
    """

    def __init__(self, negatives: Array, C: float = DEFAULT_C) -> None:
        if not 0 < C < np.inf:
            raise ValueError(f"C must be positive and finite, not {C!r}")
        with Caller(negatives) as caller:
            self._negatives = x = caller.take(negatives, "negatives", ndim=2)
            if not x.size:
                raise ValueError(f"negatives must not be empty, but their shape is {x.shape}")
            require_finite(x, "negatives")
            count, self.dimensions = x.shape
            self._costs = float(C) * (count + 1), float(C) * (count + 1) / count  # twice c
            is_wide = count <= min(MOST_ROWS_PER_COLUMN * self.dimensions, MOST_SHARED_ROWS)
            self._shared = _SharedInverse(x, *self._costs) if is_wide else None

    def transform(self, queries: Array) -> Array:
        """Float32 unit rows on the negatives' device, each with the same bits in any batch. Zero rows stay zero."""
        with Caller(self._negatives) as caller:
            queries = caller.take(queries, "queries", ndim=2)
            if queries.shape[1] != self.dimensions:
                raise ValueError(f"queries have {queries.shape[1]} columns, but the negatives have {self.dimensions}")
            require_finite(queries, "queries")
            features = caller.xp.empty_like(queries)
            rows = 1 + _VALUES_PER_BLOCK // max(self._negatives.shape)
            for first in range(0, len(queries), rows):
                features[first : first + rows] = kernels.power_normalize(self._weights(queries[first:][:rows]), 1.0)
            return features

    def _weights(self, queries: Array) -> Array:
        xp, is_page = namespace(queries), queries.any(axis=1)
        if self._shared and self._shared.is_precise:
            weights, solved = self._shared.weights(queries)
        else:
            weights, solved = xp.zeros_like(queries), False
        if (left := np.flatnonzero(to_host(is_page) > to_host(solved))).size:
            found, converged = newton.solve_weights(self._signed_negatives, to_host(queries)[left], *self._costs)
            weights[xp.asarray(left)] = xp.asarray(found, np.float32)
            if not converged.all():
                logger.warning("%d exemplar SVMs did not converge: lower C or scale the data down", (~converged).sum())
        weights *= is_page[:, None]
        return weights

    @cached_property
    def _signed_negatives(self) -> np.ndarray:
        return newton.signed_rows(to_host(self._negatives), -1)


class _SharedInverse:
    """The dual problem, split with the penalty p: all queries use M = (X X' + 1 + ridge)^-1, ridge = p + 1 / cost.

    A query q borders that matrix with k = X q + 1. Its coupling is M k, and its gain is p over the Schur complement,
    q.q + 1 + 1 / its cost - k.M k. Both are expanded about the negatives' mean, or they would cancel in float32.
    """

    def __init__(self, x: Array, positive_cost: float, negative_cost: float) -> None:
        xp, count = namespace(x), len(x)
        mean = x.mean(axis=0, dtype=np.float64)
        centred = (x - mean).astype(np.float32)
        gram = kernels.project(centred, centred).astype(np.float64)
        variance, offset = float(gram.trace()) / count, float((mean * mean).sum())
        self._penalty = 1 / negative_cost + 2 * variance  # near the eigenvalues that the active negatives have
        self.is_precise = offset <= MOST_SQUARED_OFFSET * variance
        if not self.is_precise:
            return
        ridge = self._penalty + 1 / negative_cost
        along_mean = centred @ mean
        gram += along_mean[:, None] + (along_mean + offset + 1) + ridge * xp.eye(count)
        inverse = xp.linalg.inv(gram)
        row_sums = inverse.sum(axis=1)
        self._shift, self._row_sums = ridge / count, row_sums.astype(np.float32)
        self._pull_at_mean, self._least_complement = (
            self._shift * float(row_sums.sum()),
            1 / positive_cost + self._shift,
        )
        self._mean, self._ones = mean.astype(np.float32), xp.ones((1, max(x.shape)), np.float32)
        self._probes = xp.concatenate([x, self._mean[None], (row_sums @ x).astype(np.float32)[None]])
        self._columns = xp.ascontiguousarray(x.T)
        self._inverse = inverse.astype(np.float32, order="C")
        self._arranged = arrange((inverse * self._penalty).astype(np.float32))

    def weights(self, queries: Array) -> tuple[Array, Array]:
        """Each query's weights, times the penalty, and whether they converged."""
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
        weights = duals.positive[:, None] * queries
        weights -= kernels.project(duals.negatives, self._columns)
        return weights, duals.converged

    def _row_totals(self, rows: Array) -> Array:
        """Unlike `sum`, in an order that no batch changes."""
        return kernels.project(rows, self._ones[:, : rows.shape[1]])[:, 0]
