"""Power and L2 normalisation. A thread owns whole rows, and makes its second pass over each while it is in cache."""

import numpy as np

from ..runtime import simd
from ..runtime.jit import inline, kernel
from ..runtime.threads import parallel_for

WIDTH = 16
SHORT_ROWS = 256
VALUES_PER_GRAIN = 2**17


def normalize(rows: np.ndarray, power: np.float32, result: np.ndarray) -> bool:
    """Fills `result`. Returns whether any input was not finite."""
    exponent, finite = float(power), []
    grain = max(1, VALUES_PER_GRAIN // rows.shape[1])
    scaled = _normalize if rows.shape[1] >= WIDTH else _normalize_short

    def work(start: int, stop: int) -> None:
        if exponent in (0.5, 1):
            finite.append(scaled(rows[start:stop], exponent == 0.5, result[start:stop]))
            return
        for first in range(start, stop, grain):  # Stored vectors depend on the last bit of NumPy's power.
            source, target = rows[first : first + grain], result[first : first + grain]
            _copy_signs(source, np.power(np.abs(source, out=target), power, out=target))
            finite.append(scaled(target, False, target))

    parallel_for(len(rows), work, grain)
    return not all(finite)


@kernel
def _copy_signs(source: np.ndarray, target: np.ndarray) -> None:
    """NumPy's own takes one number at a time."""
    for at in range(source.size):
        simd.put(target, at, np.copysign(simd.at(target, at), simd.at(source, at)))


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
