"""One-against-the-rest linear SVMs, with the squared hinge loss of scikit-learn's `LinearSVC`.

Wide vectors are multiplied once. Every class, fold and cost is then solved on their Gram matrix, by dual coordinate
descent (Hsieh et al. 2008), where a step costs as much as there are pages, whatever the width.

Only narrow vectors get an intercept. Wide ones can be separated without, and a page from a new manuscript is nearly
orthogonal to all training pages, so that an intercept would give each such page to the largest class.
"""

import logging
from collections.abc import Sequence

import numpy as np

from ...kernels.runtime import threads
from ...kernels.runtime.jit import kernel

logger = logging.getLogger(__name__)

COSTS = tuple(10.0**power for power in range(-5, 5))
FOLDS = 5
_TOLERANCE = 1e-3  # of the margins
_MAX_SWEEPS = 1_000
_MOST_ROWS_PER_COLUMN = 2  # Beyond it the dual converges slowly, and liblinear's primal solver is quick.


class OneVsRest:
    """The SVMs of float32 rows whose classes are numbered from 0."""

    def __init__(self, vectors: np.ndarray, classes: np.ndarray, seed: int) -> None:
        self._vectors, self._classes, self._seed = vectors, classes, seed
        self._signs = np.where(classes == np.arange(classes.max() + 1)[:, None], 1.0, -1.0)
        self._gram = vectors @ vectors.T if len(vectors) <= _MOST_ROWS_PER_COLUMN * vectors.shape[1] else None

    def validate(self, costs: Sequence[float]) -> tuple[np.ndarray, np.ndarray]:
        """Each of the rising costs' accuracy and loss on the pages held out in stratified folds."""
        shuffled = np.random.default_rng(self._seed).permutation(len(self._classes))
        fold_of = np.empty(len(shuffled), np.int64)
        fold_of[shuffled[np.argsort(self._classes[shuffled], kind="stable")]] = np.arange(len(shuffled)) % FOLDS
        margins = np.empty((len(costs), *self._signs.shape))
        for fold in np.unique(fold_of):
            held_out = fold_of == fold
            margins[..., held_out] = self._margins(np.flatnonzero(~held_out), costs)[..., held_out]
        accuracy = (margins.argmax(axis=1) == self._classes).mean(axis=1)
        return accuracy, (np.maximum(0, 1 - self._signs * margins) ** 2).mean(axis=(1, 2))

    def fit(self, cost: float) -> tuple[np.ndarray, np.ndarray]:
        """The weights, (classes, width), and the intercepts, from all rows."""
        rows = np.arange(len(self._vectors))
        if self._gram is None:
            return self._primal(rows, cost)
        duals = self._dual(rows, [cost])[0][0]
        return duals.astype(np.float32) @ self._vectors, np.zeros(len(duals), np.float32)

    def _margins(self, rows: np.ndarray, costs: Sequence[float]) -> np.ndarray:
        """(costs, classes, all rows), under SVMs that have seen only `rows`."""
        if self._gram is not None:
            return self._dual(rows, costs)[1]
        fits = (self._primal(rows, cost) for cost in costs)
        return np.array([weights @ self._vectors.T + intercepts[:, None] for weights, intercepts in fits])

    def _dual(self, rows: np.ndarray, costs: Sequence[float]) -> tuple[np.ndarray, np.ndarray]:
        duals, margins = np.zeros((2, len(costs), *self._signs.shape))

        def solve(first: int, last: int) -> None:
            for label in range(first, last):
                dual, margin = np.zeros(len(self._vectors)), np.zeros(len(self._vectors), np.float32)
                for step, cost in enumerate(costs):  # Each starts from the solution before it.
                    if not _descend(self._gram, self._signs[label], rows, 0.5 / cost, self._seed, dual, margin):
                        logger.log(
                            logging.WARNING if len(costs) == 1 else logging.DEBUG,
                            "The SVM with C = %g has not converged after %d sweeps",
                            *(cost, _MAX_SWEEPS),
                        )
                    duals[step, label], margins[step, label] = dual, margin

        threads.parallel_for(len(self._signs), solve)
        return duals, margins

    def _primal(self, rows: np.ndarray, cost: float) -> tuple[np.ndarray, np.ndarray]:
        from sklearn.svm import LinearSVC

        fitted, vectors = np.zeros((len(self._signs), self._vectors.shape[1] + 1), np.float32), self._vectors[rows]
        for label, signs in enumerate(self._signs[:, rows]):
            if signs.min() == signs.max():  # The fold holds all the pages of a class, or all the others.
                fitted[label, -1] = signs[0]
            else:
                svm = LinearSVC(C=cost, dual=False).fit(vectors, signs)
                fitted[label] = np.append(svm.coef_, svm.intercept_)
        return fitted[:, :-1], fitted[:, -1]


@kernel
def _descend(
    gram: np.ndarray, signs: np.ndarray, rows: np.ndarray, ridge: float, seed: int, dual: np.ndarray, margin: np.ndarray
) -> bool:
    """Minimises dual' (gram + ridge I) dual / 2 - signs' dual, with signs * dual >= 0, keeping margin = gram @ dual."""
    order, state = rows.copy(), seed % 2**31
    for _ in range(_MAX_SWEEPS):
        worst = 0.0
        for turn in range(len(order)):
            state = (state * 1_103_515_245 + 12_345) % 2**31  # A new order in each sweep converges far sooner.
            pick = turn + (state * (len(order) - turn) >> 31)
            row, order[pick] = order[pick], order[turn]
            order[turn] = row
            curvature = gram[row, row] + ridge
            moved = dual[row] + (signs[row] - margin[row] - ridge * dual[row]) / curvature
            step = (moved if moved * signs[row] > 0 else 0.0) - dual[row]
            if step != 0:
                dual[row] += step
                worst = max(worst, abs(step) * curvature)
                products, short_step = gram[row], np.float32(step)
                for other in range(len(margin)):
                    margin[other] += short_step * products[other]
        if worst < _TOLERANCE:
            return True
    return False
