"""Power and L2 normalisation. A thread owns whole rows, and makes its second pass over each while it is in cache."""

import numpy as np

from ..runtime import simd
from ..runtime.jit import inline, kernel
from ..runtime.threads import parallel_for

WIDTH = 16
VALUES_PER_GRAIN = 2**17


def normalize(rows: np.ndarray, power: np.float32, result: np.ndarray) -> bool:
    """Fills `result`. Returns whether any input was not finite."""
    not_finite = np.zeros(1, np.bool_)
    grain = max(1, VALUES_PER_GRAIN // rows.shape[1])

    def work(start: int, stop: int) -> None:
        if power in (0.5, 1):
            _normalize(rows[start:stop], power == 0.5, result[start:stop], not_finite)
            return
        for first in range(start, stop, grain):  # NumPy's power is vectorised; Numba's is not
            source, target = rows[first : first + grain], result[first : first + grain]
            np.copysign(np.power(np.abs(source, out=target), power, out=target), source, out=target)
            _normalize(target, False, target, not_finite)

    parallel_for(len(rows), work, grain)
    return bool(not_finite[0])


@inline
def _squared_length(rows: np.ndarray, row: int, root: bool) -> float:
    """In float64, which no float32 overflows. The square of a root is the size itself."""
    width = rows.shape[1]
    whole = width - width % WIDTH
    sums = simd.splat(0.0, WIDTH)
    for column in range(0, whole, WIDTH):
        sizes = simd.convert(simd.absolute(simd.load(rows, row * width + column, WIDTH)), np.float64)
        sums += sizes if root else sizes * sizes
    total = simd.total(sums)
    for column in range(whole, width):
        size = np.float64(abs(rows[row, column]))
        total += size if root else size * size
    return total


@kernel
def _normalize(rows: np.ndarray, root: bool, result: np.ndarray, not_finite: np.ndarray) -> None:
    width = rows.shape[1]
    whole = width - width % WIDTH
    for row in range(len(rows)):
        total = _squared_length(rows, row, root)
        if not total < np.inf:
            not_finite[0] = True
        scale = np.float32(min(1 / np.sqrt(total), 3e38))
        for column in range(0, whole, WIDTH):
            values = simd.load(rows, row * width + column, WIDTH)
            if root:
                values = simd.copysign(simd.sqrt(simd.absolute(values)), values)
            simd.store(result, row * width + column, values * simd.splat(scale, WIDTH))
        for column in range(whole, width):
            value = rows[row, column]
            result[row, column] = (np.copysign(np.sqrt(abs(value)), value) if root else value) * scale
