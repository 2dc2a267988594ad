"""Dot products of rows. Dimensions lie in the vector lanes, so neither matrix is transposed or copied.

A thread owns some components. It takes the dimensions a stretch at a time, which keeps its operands in cache, and
multiplies three rows by four components at once. A product is the sum over its last few dimensions, plus each
stretch's in turn: stored vectors depend on that order. Small sets of components go to `cpu_small` instead.
"""

import numpy as np

from ..runtime import simd
from ..runtime.jit import inline, kernel, part
from ..runtime.threads import parallel_for
from . import cpu_small

LANES = simd.LANES
STRETCH = 1024
BLOCK_VALUES = 2**16
PRODUCTS_PER_GRAIN = 2**22
FEWEST_ROWS_A_GRAIN = 8
"""With fewer, reading the components takes the time."""
_NO_ORIGIN = np.empty(0, np.float32)


def project(x: np.ndarray, components: np.ndarray, result: np.ndarray) -> bool:
    """Fills `result`. Returns whether it is known to be finite."""
    if cpu_small.suits(components):
        return cpu_small.project(x, _NO_ORIGIN, components, result)
    count, dims = x.shape
    if count > len(components):  # the longer side shares out better
        grain = 3 * (1 + PRODUCTS_PER_GRAIN // (3 * components.size + 64))
        return all(
            parallel_for(count, lambda i, j: _project(x[i:j], components, 0, len(components), result[i:j]), grain)
        )
    grain = 4 * (1 + PRODUCTS_PER_GRAIN // (4 * max(count, FEWEST_ROWS_A_GRAIN) * dims + 64))
    return all(parallel_for(len(components), lambda i, j: _project(x, components, i, j, result), grain))


def project_centred(x: np.ndarray, mean: np.ndarray, components: np.ndarray, result: np.ndarray) -> bool:
    """Returns whether it filled `result`, and with finite numbers."""
    is_matched = mean.shape == x.shape[1:] == components.shape[1:]
    return is_matched and cpu_small.suits(components) and cpu_small.project(x, mean.copy(), components, result)


@inline
def _add(result: np.ndarray, at: int, columns: int, sums: simd.Vector, spare: np.ndarray) -> None:
    if columns >= 4:
        simd.store(result, at, simd.load(result, at, 4) + sums)
        return
    simd.store(spare, 0, sums)
    for i in range(columns):
        simd.put(result, at + i, simd.at(result, at + i) + simd.at(spare, i))


@part
def _starts(first: int, stop: int, dims: int) -> tuple[int, int, int, int]:
    """A short last tile repeats its last component."""
    return (
        first * dims,
        min(first + 1, stop - 1) * dims,
        min(first + 2, stop - 1) * dims,
        min(first + 3, stop - 1) * dims,
    )


@part
def _one_row(x: np.ndarray, at: int, components: np.ndarray, starts: tuple[int, ...], dims: range) -> simd.Vector:
    t, u, v, w = starts
    ts = us = vs = ws = simd.splat(np.float32(0), LANES)
    for dim in dims:
        xs = simd.load(x, at + dim, LANES)
        ts, us = (
            simd.fma(xs, simd.load(components, t + dim, LANES), ts),
            simd.fma(xs, simd.load(components, u + dim, LANES), us),
        )
        vs, ws = (
            simd.fma(xs, simd.load(components, v + dim, LANES), vs),
            simd.fma(xs, simd.load(components, w + dim, LANES), ws),
        )
    return simd.totals(ts, us, vs, ws)


@part
def _three_rows(
    x: np.ndarray, at: int, components: np.ndarray, starts: tuple[int, ...], dims: range
) -> tuple[simd.Vector, ...]:
    (t, u, v, w), width = starts, x.shape[1]
    at_t = au = av = aw = bt = bu = bv = bw = ct = cu = cv = cw = simd.splat(np.float32(0), LANES)
    for dim in dims:
        a, b, c = (
            simd.load(x, at + dim, LANES),
            simd.load(x, at + width + dim, LANES),
            simd.load(x, at + 2 * width + dim, LANES),
        )
        values = simd.load(components, t + dim, LANES)
        at_t, bt, ct = simd.fma(a, values, at_t), simd.fma(b, values, bt), simd.fma(c, values, ct)
        values = simd.load(components, u + dim, LANES)
        au, bu, cu = simd.fma(a, values, au), simd.fma(b, values, bu), simd.fma(c, values, cu)
        values = simd.load(components, v + dim, LANES)
        av, bv, cv = simd.fma(a, values, av), simd.fma(b, values, bv), simd.fma(c, values, cv)
        values = simd.load(components, w + dim, LANES)
        aw, bw, cw = simd.fma(a, values, aw), simd.fma(b, values, bw), simd.fma(c, values, cw)
    return simd.totals(at_t, au, av, aw), simd.totals(bt, bu, bv, bw), simd.totals(ct, cu, cv, cw)


@part
def _last_dimensions(
    x: np.ndarray, rows: range, tails: np.ndarray, start: int, stop: int, result: np.ndarray, spare: np.ndarray
) -> None:
    """Sets the result to the products of the dimensions that fill no vector. `tails` holds the components', transposed."""
    dims, pitch = x.shape[1], tails.shape[1]
    for row in rows:
        at = row * result.shape[1] + start
        for first in range(0, stop - start, 8):
            sums = simd.splat(np.float32(0), 8)
            for i in range(len(tails)):
                sums = simd.fma(
                    simd.splat_at(x, (row + 1) * dims - len(tails) + i, 8), simd.load(tails, i * pitch + first, 8), sums
                )
            # Spilling into the next row is harmless where that is ours, and yet to be written.
            if first + 8 <= stop - start or (stop - start == result.shape[1] and at + first + 8 <= result.size):
                simd.store(result, at + first, sums)
                continue
            simd.store(spare, 0, sums)
            for i in range(stop - start - first):
                simd.put(result, at + first + i, simd.at(spare, i))


@kernel
def _project(x: np.ndarray, components: np.ndarray, start: int, stop: int, result: np.ndarray) -> bool:
    (count, dims), pitch = x.shape, result.shape[1]
    whole, spare = dims - dims % LANES, np.empty(8, np.float32)
    tails = np.empty((dims - whole, stop - start + 8), np.float32)
    for dim in range(whole, dims):
        for component in range(start, stop + 8):
            tails[dim - whole, component - start] = components[min(component, stop - 1), dim]

    block_rows, overflowed = 3 * (BLOCK_VALUES // (3 * max(min(dims, STRETCH), 256))), False
    for block in range(0, count, block_rows):
        end = min(block + block_rows, count)
        _last_dimensions(x, range(block, end), tails, start, stop, result, spare)
        # Short rows stay in cache whole, and the components then stream past them in order.
        span = STRETCH * max(1, BLOCK_VALUES // (STRETCH * (end - block)))
        for first_span in range(0, whole, span):
            for first in range(start, stop, 4):
                starts, columns = _starts(first, stop, dims), stop - first
                for first_dim in range(first_span, min(first_span + span, whole), STRETCH):
                    stretch, row = range(first_dim, min(first_dim + STRETCH, whole), LANES), block
                    while row + 3 <= end:
                        a, b, c = _three_rows(x, row * dims, components, starts, stretch)
                        _add(result, row * pitch + first, columns, a, spare)
                        _add(result, (row + 1) * pitch + first, columns, b, spare)
                        _add(result, (row + 2) * pitch + first, columns, c, spare)
                        row += 3
                    for rest in range(row, end):
                        _add(
                            result,
                            rest * pitch + first,
                            columns,
                            _one_row(x, rest * dims, components, starts, stretch),
                            spare,
                        )
        runs, length = (1, (end - block) * pitch) if stop - start == pitch else (end - block, stop - start)
        for run in range(runs):
            for i in range(length):
                overflowed |= not abs(simd.at(result, (block + run) * pitch + start + i)) < np.inf
    return not overflowed
