"""A thread keeps a block of queries in cache and multiplies them all by one panel of the matrix at a time.

A query that has converged hands its slot to the next, so the block stays full. The products are in 16-bit integers,
which are twice as fast as floats. That is precise enough because only the change in r is rounded and multiplied, what
rounding leaves over goes into the next change, and the diagonal, which is most of the matrix, stays in float32.
"""

from typing import Any, NamedTuple

import numpy as np

from ..runtime import simd
from ..runtime.jit import inline, kernel
from ..runtime.product import TILE_ROWS, aligned_zeros, multiply_panel
from ..runtime.threads import parallel_for
from . import CYCLE, TOLERANCE, Duals

PANEL = simd.LANES * (4 if simd.AVX512 else 2)
SLOTS = 8 * TILE_ROWS
MOST_ENTRY = 32_000
LONGEST_COLUMN = 2**18
LONGEST_CHANGE = 2**12
"""With the longest column, and what rounding adds to both, a product fits in int32."""
R, V, COUPLING, MULTIPLIED, PRODUCT, DUALS, STATE_ROWS = range(7)
"""The rows of a query's state. `PRODUCT` is `MULTIPLIED`, which follows r, times the matrix without its diagonal."""


class Arranged(NamedTuple):
    panels: np.ndarray
    """(panels, pairs of rows * PANEL) of int16 pairs: the rounded matrix without its diagonal."""
    columns: np.ndarray
    """For each column the unit of its rounding, its diagonal entry, and the sum of its other entries."""


def arrange(matrix: np.ndarray) -> Arranged:
    count = len(matrix)
    panels = -(-count // PANEL)
    pairs, columns = np.zeros((panels, (count + 1) // 2, PANEL, 2), np.int16), np.zeros((3, panels * PANEL), np.float32)
    _round_into(matrix, columns, pairs)
    return Arranged(pairs.view(np.int32).reshape(panels, -1), columns)


@kernel
def _round_into(matrix: np.ndarray, columns: np.ndarray, pairs: np.ndarray) -> None:
    count = len(matrix)
    rest, largest, squares, sums = np.empty(count, np.float32), np.zeros(count), np.zeros(count), np.zeros(count)
    for row in range(count):
        for column in range(count):
            entry = np.float64(matrix[row, column]) * (column != row)
            largest[column] = max(largest[column], abs(entry))
            squares[column] += entry * entry
            sums[column] += entry
    for column in range(count):
        columns[0, column] = max(largest[column] / MOST_ENTRY, np.sqrt(squares[column]) / LONGEST_COLUMN, 1e-30)
        columns[1, column], columns[2, column] = matrix[column, column], sums[column]
    for row in range(count):
        for column in range(count):
            rest[column] = np.rint(matrix[row, column] / columns[0, column])
        rest[row] = 0
        for column in range(count):
            pairs[column // PANEL, row >> 1, column % PANEL, row & 1] = rest[column]


def solve(arranged: Arranged, couplings: np.ndarray, gains: np.ndarray, most_rounds: int, duals: Duals) -> None:
    def work(start: int, stop: int) -> None:
        _solve(*arranged, couplings[start:stop], gains[start:stop], most_rounds, *(part[start:stop] for part in duals))

    parallel_for(len(gains), work, grain=2 * TILE_ROWS)


@inline
def _constant(value: Any) -> Any:
    return simd.splat(np.float32(value), PANEL)


@inline
def _row(state: np.ndarray, row: int, at: int) -> Any:
    return simd.load(state, row * state.shape[1] + at, PANEL)


@inline
def _set_row(state: np.ndarray, row: int, at: int, values: Any) -> None:
    simd.store(state, row * state.shape[1] + at, values)


@inline
def _round_change(state: np.ndarray, change: np.ndarray) -> np.float32:
    """Fills `change` with r less what is multiplied so far, in the unit that it returns."""
    squares = _constant(0)
    for at in range(0, len(change), PANEL):
        step = _row(state, R, at) - _row(state, MULTIPLIED, at)
        squares = simd.fma(step, step, squares)
    unit = np.float32(max(np.sqrt(simd.total(squares)) / LONGEST_CHANGE, 1e-30))
    for at in range(0, len(change), PANEL):
        rounded = simd.rint((_row(state, R, at) - _row(state, MULTIPLIED, at)) * _constant(1 / unit))
        simd.store(change, at, simd.convert(simd.convert(rounded, np.int32), np.int16))
        _set_row(state, MULTIPLIED, at, simd.fma(rounded, _constant(unit), _row(state, MULTIPLIED, at)))
    return unit


@inline
def _finish_round(state: np.ndarray, columns: np.ndarray, gain: np.float32, step: int) -> tuple[Any, Any]:
    """Updates one query's state. Gives its positive and squared error."""
    sums = _constant(0)
    for at in range(0, state.shape[1], PANEL):
        sums = simd.fma(_row(state, COUPLING, at), _row(state, R, at), sums)
    positive = max(np.float32(0), gain * (np.float32(1) + simd.total(sums)))
    squares = _constant(0)
    for at in range(0, state.shape[1], PANEL):
        dual = simd.fma(_row(columns, 1, at), _row(state, R, at), _row(state, PRODUCT, at))
        dual = simd.fma(_constant(positive), _row(state, COUPLING, at), dual)
        error = dual - simd.maximum(_row(state, V, at), _constant(0))
        moved = simd.fma(_constant(step), error, _row(state, V, at))
        squares = simd.fma(error, error, squares)
        _set_row(state, DUALS, at, dual)
        _set_row(state, V, at, moved)
        _set_row(state, R, at, _constant(1) + simd.absolute(moved))
    return positive, simd.total(squares)


@kernel
def _solve(
    panels: np.ndarray,
    columns: np.ndarray,
    couplings: np.ndarray,
    gains: np.ndarray,
    most_rounds: int,
    negatives: np.ndarray,
    positive: np.ndarray,
    converged: np.ndarray,
) -> None:
    (queries, count), padded = couplings.shape, len(panels) * PANEL
    slots = min(SLOTS, queries)
    states = aligned_zeros(slots * STATE_ROWS * padded).reshape(slots, STATE_ROWS, padded)
    pairs, products = aligned_zeros(slots * padded // 2, np.int32), aligned_zeros(slots * PANEL, np.int32)
    changes, units = pairs.view(np.int16).reshape(slots, padded), np.empty(slots, np.float32)
    query_in, rounds = np.empty(slots, np.int64), np.empty(slots, np.int64)
    used = started = 0
    while used or started < queries:
        for slot in range(used):
            units[slot] = _round_change(states[slot], changes[slot])
        for panel in range(len(panels)):
            shape, zero = (used, (count + 1) // 2), simd.splat(np.int32(0), PANEL)
            multiply_panel(pairs, (padded // 2, 1), shape, panels[panel], products, False, zero)
            for slot in range(used):
                at = (slot * STATE_ROWS + PRODUCT) * padded + panel * PANEL
                gained = simd.convert(simd.load(products, slot * PANEL, PANEL), np.float32) * _constant(units[slot])
                simd.store(states, at, simd.fma(gained, _row(columns, 0, panel * PANEL), simd.load(states, at, PANEL)))
        while used < slots and started < queries:  # A first round needs no product, since r is all ones.
            for i in range(padded):
                states[used, R, i], states[used, V, i], states[used, MULTIPLIED, i] = 1, 0, 1
                states[used, PRODUCT, i] = columns[2, i]
            for i in range(count):
                states[used, COUPLING, i] = couplings[started, i]
            query_in[used], rounds[used] = started, 0
            used, started = used + 1, started + 1
        for slot in range(used - 1, -1, -1):
            query, step = query_in[slot], 2 if rounds[slot] % CYCLE else 1
            positive[query], error = _finish_round(states[slot], columns, gains[query], step)
            converged[query] = error <= TOLERANCE * TOLERANCE
            rounds[slot] += 1
            if converged[query] or rounds[slot] == most_rounds:
                used -= 1
                for i in range(count):
                    negatives[query, i] = states[slot, DUALS, i]
                for at in range(0, DUALS * padded, PANEL):
                    simd.store(states[slot], at, simd.load(states[used], at, PANEL))
                query_in[slot], rounds[slot] = query_in[used], rounds[used]
