"""Power and L2 normalisation. A thread owns whole rows, and makes its second pass over each while it is in cache."""

import numpy as np

from ..runtime import simd
from ..runtime.jit import kernel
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


@kernel
def _normalize(rows: np.ndarray, root: bool, result: np.ndarray, not_finite: np.ndarray) -> None:
    width = rows.shape[1]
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
            result[row, column] = np.copysign(np.sqrt(abs(value)), value) if root else value
            total += np.float64(result[row, column]) ** 2
        if not total < np.inf:
            not_finite[0] = True

        scale = np.float32(min(1 / np.sqrt(total), 3e38))
        for at in range(row * width, row * width + whole, WIDTH):
            simd.store(result, at, simd.load(result, at, WIDTH) * simd.splat(scale, WIDTH))
        for column in range(whole, width):
            result[row, column] *= scale
