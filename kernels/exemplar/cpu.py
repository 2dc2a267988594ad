"""A thread keeps a block of queries in cache and multiplies them all by one panel of the matrix at a time.

A query that has converged hands its slot to the next, so the block stays full.
"""

from typing import Any

import numpy as np

from ..runtime import simd
from ..runtime.jit import inline, kernel
from ..runtime.product import TILE_ROWS, aligned_zeros, multiply_panel
from ..runtime.threads import parallel_for
from . import CYCLE, TOLERANCE, Duals

PANEL = simd.LANES * (4 if simd.AVX512 else 2)
SLOTS = 8 * TILE_ROWS


def arrange(matrix: np.ndarray) -> np.ndarray:
    """(panels, n * PANEL), with zeros after the last column."""
    padded = np.pad(matrix, ((0, 0), (0, -len(matrix) % PANEL)))
    return np.ascontiguousarray(padded.reshape(len(matrix), -1, PANEL).swapaxes(0, 1)).reshape(-1, len(matrix) * PANEL)


def solve(panels: np.ndarray, couplings: np.ndarray, gains: np.ndarray, most_rounds: int, duals: Duals) -> None:
    def work(start: int, stop: int) -> None:
        _solve(panels, couplings[start:stop], gains[start:stop], most_rounds, *(part[start:stop] for part in duals))

    parallel_for(len(gains), work, grain=2 * TILE_ROWS)


@inline
def _constant(value: Any) -> Any:
    return simd.splat(np.float32(value), PANEL)


@inline
def _finish_round(state: np.ndarray, products: np.ndarray, gain: np.float32, step: int) -> tuple[Any, Any]:
    """Updates one query's `state`, whose rows are r, v, coupling and duals. Gives its positive and squared error."""
    r, v, coupling, duals = state[0], state[1], state[2], state[3]
    sums = _constant(0)
    for at in range(0, len(r), PANEL):
        sums = simd.fma(simd.load(coupling, at, PANEL), simd.load(r, at, PANEL), sums)
    positive = max(np.float32(0), gain * (np.float32(1) + simd.total(sums)))
    squares = _constant(0)
    for at in range(0, len(r), PANEL):
        dual = simd.fma(_constant(positive), simd.load(coupling, at, PANEL), simd.load(products, at * SLOTS, PANEL))
        error = dual - simd.maximum(simd.load(v, at, PANEL), _constant(0))
        moved = simd.fma(_constant(step), error, simd.load(v, at, PANEL))
        squares = simd.fma(error, error, squares)
        simd.store(duals, at, dual)
        simd.store(v, at, moved)
        simd.store(r, at, _constant(1) + simd.absolute(moved))
    return positive, simd.total(squares)


@kernel
def _solve(
    panels: np.ndarray,
    couplings: np.ndarray,
    gains: np.ndarray,
    most_rounds: int,
    negatives: np.ndarray,
    positive: np.ndarray,
    converged: np.ndarray,
) -> None:
    (queries, count), padded = couplings.shape, len(panels) * PANEL
    memory, products = aligned_zeros(min(SLOTS, queries) * 4 * padded), aligned_zeros(SLOTS * padded)
    states = memory.reshape(-1, 4, padded)
    query_in, rounds = np.empty(SLOTS, np.int64), np.empty(SLOTS, np.int64)
    used = started = 0
    while used or started < queries:
        while used < SLOTS and started < queries:
            for i in range(count):
                states[used, 0, i], states[used, 1, i], states[used, 2, i] = 1, 0, couplings[started, i]
            query_in[used], rounds[used] = started, 0
            used, started = used + 1, started + 1
        for panel in range(len(panels)):
            out = products[panel * SLOTS * PANEL :]
            multiply_panel(memory, (4 * padded, 1), (used, count), panels[panel], out, False, _constant(0))
        for slot in range(used - 1, -1, -1):
            query, step = query_in[slot], 2 if rounds[slot] % CYCLE else 1
            positive[query], error = _finish_round(states[slot], products[slot * PANEL :], gains[query], step)
            converged[query] = error <= TOLERANCE * TOLERANCE
            rounds[slot] += 1
            if converged[query] or rounds[slot] == most_rounds:
                used -= 1
                for i in range(count):
                    negatives[query, i] = states[slot, 3, i]
                for at in range(0, 3 * padded, PANEL):
                    simd.store(memory, slot * 4 * padded + at, simd.load(memory, used * 4 * padded + at, PANEL))
                query_in[slot], rounds[slot] = query_in[used], rounds[used]
