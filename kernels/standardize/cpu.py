"""Two passes over a patch, which stays in cache."""

import numpy as np

from ..runtime import simd
from ..runtime.jit import kernel
from ..runtime.patches import SIDE
from ..runtime.threads import parallel_for
from . import DEVIATION, MEAN

_PIXELS = SIDE * SIDE
_LANES = 32
_GRAIN = 2048


def standardize(patches: np.ndarray, result: np.ndarray) -> None:
    rows, out = patches.reshape(-1, _PIXELS), result.reshape(-1, _PIXELS)
    parallel_for(len(rows), lambda first, last: _standardize(rows[first:last], out[first:last]), _GRAIN)


@kernel
def _standardize(rows: np.ndarray, out: np.ndarray) -> None:
    black, white = simd.splat(np.float32(0), _LANES), simd.splat(np.float32(255), _LANES)
    for index in range(len(rows)):
        total = squares = np.int64(0)
        for pixel in range(_PIXELS):
            level = np.int32(rows[index, pixel])
            total, squares = total + level, squares + level * level
        deviation = np.sqrt(np.maximum(_PIXELS * squares - total * total, _PIXELS**2)) / _PIXELS
        mean = simd.splat(np.float32(total / _PIXELS), _LANES)
        scale = simd.splat(np.float32(DEVIATION / deviation), _LANES)
        for at in range(index * _PIXELS, (index + 1) * _PIXELS, _LANES):
            centred = simd.convert(simd.load(rows, at, _LANES), np.float32) - mean
            levels = simd.rint(centred * scale) + simd.splat(np.float32(MEAN), _LANES)
            whole = simd.convert(simd.minimum(simd.maximum(levels, black), white), np.int32)
            simd.store(out, at, simd.convert(whole, np.uint8))
