"""Exemplar SVMs by Newton's method on the weights, with conjugate gradients and an exact line search, in float64.

It serves where splitting is slow: narrow vectors, and queries that the negatives nearly enclose. Such problems are
small or rare, so it has no CUDA body. A thread owns whole queries. A "signed row" is (x, 1) times the label of x.
"""

import numpy as np

from ..runtime.jit import inline, kernel
from ..runtime.ridge import WIDTH, add_row, dot, row_dot, solve_ridge
from ..runtime.threads import parallel_for

TOLERANCE = 1e-5
"""On the gradient's length over the weights', which bounds their relative error."""
MOST_STEPS = 1000
SHRINKING = 0.99
"""Of a guess, so that the rows near its margin start as active: dropping rows takes fewer steps than finding them."""
FORCING = 1e-3
"""How exactly each step is solved."""


def signed_rows(x: np.ndarray, label: int) -> np.ndarray:
    rows = np.zeros((len(x), WIDTH * (x.shape[1] // WIDTH + 1)), np.float32)
    rows[:, : x.shape[1]], rows[:, x.shape[1]] = label * x, label
    return rows


def solve_weights(
    signed_negatives: np.ndarray, queries: np.ndarray, guesses: np.ndarray, positive_cost: float, negative_cost: float
) -> tuple[np.ndarray, np.ndarray]:
    """The weights (queries, D) that minimise |w|² + the sum of cost * hinge², and whether each converged.

    `guesses` are weights to start from, or zeros.
    """
    dims, positives = queries.shape[1], signed_rows(queries, 1)
    costs = np.append(np.full(len(signed_negatives), negative_cost), positive_cost)
    weights, converged = np.zeros(positives.shape), np.empty(len(queries), np.bool_)
    weights[:, :dims] = guesses
    weights[:, dims] = guesses.any(axis=1) - (weights * positives).sum(axis=1)  # which puts the query on its margin
    weights *= SHRINKING

    def work(start: int, stop: int) -> None:
        rows = np.concatenate([signed_negatives, positives[:1]])
        for query in range(start, stop):
            rows[-1] = positives[query]
            converged[query] = _minimize(rows, costs, dims, weights[query])

    parallel_for(len(queries), work)
    return weights[:, :dims], converged


@inline
def _best_length(costs: np.ndarray, slacks: np.ndarray, rates: np.ndarray, slope: float, curvature: float) -> float:
    """The root of the objective's derivative along a step, which is piecewise linear: Newton's method, bracketed."""
    low, high, length = 0.0, np.inf, 1.0
    for _ in range(100):
        at_zero, rise = slope, curvature
        for row in range(len(slacks)):
            if slacks[row] > length * rates[row]:
                at_zero -= costs[row] * rates[row] * slacks[row]
                rise += costs[row] * rates[row] * rates[row]
        root = -at_zero / rise
        if abs(root - length) <= 1e-9 * length:
            break
        low, high = (length, high) if root > length else (low, length)
        length = root if low < root < high else (low + high) / 2
    return length


@kernel
def _minimize(rows: np.ndarray, costs: np.ndarray, dims: int, weights: np.ndarray) -> bool:
    count, width = rows.shape
    slacks, rates, active, descent = np.empty(count), np.empty(count), np.empty(count, np.int64), np.empty(width)
    for row in range(count):
        slacks[row] = 1 - row_dot(rows, row, weights)
    for _ in range(MOST_STEPS):
        found = 0
        for i in range(width):
            descent[i] = -weights[i]
        for row in range(count):
            if slacks[row] > 0:
                add_row(rows, row, costs[row] * slacks[row], descent)
                active[found] = row
                found += 1
        if dot(descent, descent, width) <= TOLERANCE * TOLERANCE * dot(weights, weights, dims):
            return True
        step = solve_ridge(rows, costs, active[:found], descent, FORCING)
        for row in range(count):
            rates[row] = row_dot(rows, row, step)
        curvature = dot(step, step, width)
        if curvature <= 1e-28 * dot(weights, weights, width):  # all that is left of the gradient is rounding
            return True
        length = _best_length(costs, slacks, rates, dot(weights, step, width), curvature)
        for i in range(width):
            weights[i] += length * step[i]
        for row in range(count):
            slacks[row] -= length * rates[row]
    return False
