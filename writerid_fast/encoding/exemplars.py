"""Exemplar SVM feature encoding (the paper's equations 5 and 6), with all that the queries share computed once."""

import logging
from functools import cached_property

import numpy as np

from .. import kernels
from ..kernels.exemplar import newton
from ..kernels.runtime.arrays import Array, Caller, namespace, require_finite, to_host
from .shared_inverse import share_inverse

logger = logging.getLogger(__name__)

DEFAULT_C = 1.0
"""For vectors of unit length; docs/kernels.md says how it was chosen."""
_VALUES_PER_BLOCK = 2**24


class Exemplars:
    """Turns a query into w / |w|, for the linear SVM (w, b) that has it as the one positive against the negatives.

    That SVM minimises (|w|² + b²) / 2 + the sum of c * max(0, 1 - y (w.x + b))², where the positive's c and the sum
    of the negatives' are both C (n + 1) / 2: scikit-learn's `LinearSVC(C=C, class_weight="balanced")`.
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
            self._shared = share_inverse(x, self._costs)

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
        if self._shared:
            weights, solved = self._shared.weights(queries)
        else:
            weights, solved = xp.zeros_like(queries), False
        if (left := np.flatnonzero(to_host(is_page) > to_host(solved))).size:
            left = xp.asarray(left)
            unsolved, guesses = to_host(queries[left]), to_host(weights[left])
            found, converged = newton.solve_weights(self._signed_negatives, unsolved, guesses, *self._costs)
            weights[left] = xp.asarray(found, np.float32)
            if not converged.all():
                logger.warning("%d exemplar SVMs did not converge: lower C or scale the data down", (~converged).sum())
        weights *= is_page[:, None]
        return weights

    @cached_property
    def _signed_negatives(self) -> np.ndarray:
        return newton.signed_rows(to_host(self._negatives), -1)
