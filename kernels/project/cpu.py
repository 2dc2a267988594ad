"""Dot products of rows. Dimensions lie in the vector lanes, so neither matrix is transposed or copied.

A thread owns some components. It takes the dimensions a stretch at a time, which keeps its operands in cache, and
multiplies four rows by three components at once.
"""

import numpy as np

from ..runtime import simd
from ..runtime.jit import inline, kernel
from ..runtime.threads import parallel_for

LANES = simd.LANES
STRETCH = 1024
ROW_BLOCK = 64
PRODUCTS_PER_GRAIN = 2**20


def project(x: np.ndarray, components: np.ndarray, result: np.ndarray) -> None:
    if len(x) > len(components):
        x, components, result = components, x, result.T  # products commute, and the longer side shares out better
    grain = 3 * max(1, PRODUCTS_PER_GRAIN // (3 * x.size + 1))
    parallel_for(len(components), lambda start, stop: _project(x, components, start, stop, result), grain)


@inline
def _add(result: np.ndarray, row: int, first: int, stop: int, a: simd.Vector, b: simd.Vector, c: simd.Vector) -> None:
    if row < len(result):
        result[row, first] += simd.total(a)
        if first + 1 < stop:
            result[row, first + 1] += simd.total(b)
        if first + 2 < stop:
            result[row, first + 2] += simd.total(c)


@kernel
def _project(x: np.ndarray, components: np.ndarray, start: int, stop: int, result: np.ndarray) -> None:
    count, dims = x.shape
    whole = dims - dims % LANES
    for row in range(count):
        for component in range(start, stop):
            tail = np.float32(0)
            for dim in range(whole, dims):
                tail += x[row, dim] * components[component, dim]
            result[row, component] = tail

    for block in range(0, count, ROW_BLOCK):
        for first_dim in range(0, whole, STRETCH):
            for first in range(start, stop, 3):
                u, v, w = first * dims, min(first + 1, stop - 1) * dims, min(first + 2, stop - 1) * dims
                for row in range(block, min(block + ROW_BLOCK, count), 4):
                    a, b = row * dims, min(row + 1, count - 1) * dims
                    c, d = min(row + 2, count - 1) * dims, min(row + 3, count - 1) * dims
                    au = av = aw = bu = bv = bw = cu = cv = cw = du = dv = dw = simd.splat(np.float32(0), LANES)
                    for dim in range(first_dim, min(first_dim + STRETCH, whole), LANES):
                        us, vs = simd.load(components, u + dim, LANES), simd.load(components, v + dim, LANES)
                        ws = simd.load(components, w + dim, LANES)
                        xs = simd.load(x, a + dim, LANES)
                        au, av, aw = simd.fma(xs, us, au), simd.fma(xs, vs, av), simd.fma(xs, ws, aw)
                        xs = simd.load(x, b + dim, LANES)
                        bu, bv, bw = simd.fma(xs, us, bu), simd.fma(xs, vs, bv), simd.fma(xs, ws, bw)
                        xs = simd.load(x, c + dim, LANES)
                        cu, cv, cw = simd.fma(xs, us, cu), simd.fma(xs, vs, cv), simd.fma(xs, ws, cw)
                        xs = simd.load(x, d + dim, LANES)
                        du, dv, dw = simd.fma(xs, us, du), simd.fma(xs, vs, dv), simd.fma(xs, ws, dw)
                    _add(result, row, first, stop, au, av, aw)
                    _add(result, row + 1, first, stop, bu, bv, bw)
                    _add(result, row + 2, first, stop, cu, cv, cw)
                    _add(result, row + 3, first, stop, du, dv, dw)
