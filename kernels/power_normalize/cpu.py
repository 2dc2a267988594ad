"""Power and L2 normalisation. A thread owns whole rows, and makes its second pass over each while it is in cache."""

import numpy as np

from ..runtime import simd
from ..runtime.elementary import constant, exp2, log2
from ..runtime.jit import inline, kernel
from ..runtime.threads import parallel_for

WIDTH = 16
SHORT_ROWS = 256
VALUES_PER_GRAIN = 2**17


def normalize(rows: np.ndarray, power: np.float32, result: np.ndarray) -> bool:
    """Fills `result`. Returns whether any input was not finite."""
    exponent, grain = float(power), 1 + VALUES_PER_GRAIN // rows.shape[1]
    scaled = _normalize if rows.shape[1] >= WIDTH else _normalize_short

    def work(start: int, stop: int) -> bool:
        if exponent in (0.5, 1):
            return scaled(rows[start:stop], exponent == 0.5, result[start:stop])
        all_finite = True
        for first in range(start, stop, grain):
            target = result[first : first + grain]
            _raise(rows[first : first + grain], power, target, np.zeros(WIDTH, np.float32))
            all_finite &= scaled(target, False, target)
        return all_finite

    return not all(parallel_for(len(rows), work, grain))


@kernel
def _raise(source: np.ndarray, power: np.float32, target: np.ndarray, spare: np.ndarray) -> None:
    """The signed power, or NaN for what is not finite. The last few values go through `spare`, a vector long."""
    whole = source.size - source.size % WIDTH
    for at in range(whole, source.size):
        spare[at - whole] = simd.at(source, at)
    for at in range(0, source.size, WIDTH):
        values = simd.load(source, at, WIDTH) if at < whole else simd.load(spare, 0, WIDTH)
        sizes, zero = simd.absolute(values), constant(0, values)
        exponents = simd.maximum(log2(sizes) * simd.splat(power, WIDTH), constant(-126, values))
        raised = exp2(simd.minimum(exponents, constant(127, values)))
        raised = simd.copysign(simd.where_less(zero, sizes, raised, zero), values) + (values - values)
        if at < whole:
            simd.store(target, at, raised)
        else:
            simd.store(spare, 0, raised)
    for at in range(whole, source.size):
        simd.put(target, at, spare[at - whole])


@inline
def _scale(total: float) -> np.float32:
    return np.float32(min(1 / np.sqrt(total), 3e38))


@inline
def _signed_root(value: np.float32) -> np.float32:
    return np.copysign(np.sqrt(abs(value)), value)


@kernel
def _normalize_short(rows: np.ndarray, root: bool, result: np.ndarray) -> bool:
    """Rows that fill no vector go a block at a time, whose roots and scales do. Returns whether all were finite."""
    width, all_finite = rows.shape[1], True
    totals, scales = np.empty(SHORT_ROWS), np.empty(SHORT_ROWS, np.float32)
    for first in range(0, len(rows), SHORT_ROWS):
        count, start = min(SHORT_ROWS, len(rows) - first), first * width
        for at in range(start, start + count * width):
            simd.put(result, at, _signed_root(simd.at(rows, at)) if root else simd.at(rows, at))
        for row in range(count):
            totals[row] = 0
        for column in range(width):
            for row in range(count):
                totals[row] += np.float64(simd.at(result, start + row * width + column)) ** 2
        for row in range(count):
            all_finite &= totals[row] < np.inf
            scales[row] = _scale(totals[row])
        for column in range(width):
            for row in range(count):
                at = start + row * width + column
                simd.put(result, at, simd.at(result, at) * scales[row])
    return all_finite


@kernel
def _normalize(rows: np.ndarray, root: bool, result: np.ndarray) -> bool:
    """Returns whether all rows were finite."""
    width, all_finite = rows.shape[1], True
    whole = width - width % WIDTH
    for row in range(len(rows)):
        # The roots are taken in the first pass, while memory is the limit. No square overflows in float64.
        sums = simd.splat(0.0, WIDTH)
        for at in range(row * width, row * width + whole, WIDTH):
            values = simd.load(rows, at, WIDTH)
            sizes = simd.convert(simd.absolute(values), np.float64)
            sums += sizes if root else sizes * sizes
            simd.store(result, at, simd.copysign(simd.sqrt(simd.absolute(values)), values) if root else values)
        total = simd.total(sums)
        for column in range(whole, width):
            value = rows[row, column]
            result[row, column] = _signed_root(value) if root else value
            total += np.float64(result[row, column]) ** 2
        all_finite &= total < np.inf

        scale = _scale(total)
        for at in range(row * width, row * width + whole, WIDTH):
            simd.store(result, at, simd.load(result, at, WIDTH) * simd.splat(scale, WIDTH))
        for column in range(whole, width):
            result[row, column] *= scale
    return all_finite
