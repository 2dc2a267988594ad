"""A patch's steps of grey level are listed without a branch, and their responses summed in registers."""

import numpy as np

from ..runtime import simd
from ..runtime.jit import kernel
from ..runtime.patches import SIDE
from ..runtime.threads import parallel_for
from . import MOMENTS, PADDED

_GRAIN = 2048


def sum_steps(patches: np.ndarray, responses: np.ndarray, moments: np.ndarray) -> None:
    parallel_for(len(patches), lambda first, last: _sum(patches[first:last], responses, moments[first:last]), _GRAIN)


@kernel
def _sum(patches: np.ndarray, responses: np.ndarray, moments: np.ndarray) -> None:
    side = len(responses)
    corner = SIDE // 2 - side // 2
    places, heights = np.empty(side * side + 1, np.int32), np.empty(side * side + 1, np.int32)
    padded = np.empty(PADDED, np.float32)
    for index in range(len(patches)):
        steps = np.uint64(0)
        for y in range(side):
            row, before = patches[index, corner + y, corner:], np.int32(255)
            for x in range(side):
                level = np.int32(row[np.uint64(x)])
                places[steps], heights[steps] = y * side + x, before - level
                steps += np.uint64(level != before)
                before = level
        total = simd.splat(np.float32(0), PADDED)
        for step in range(steps):
            response = simd.load(responses, places[step] * PADDED, PADDED)
            total = simd.fma(simd.splat(np.float32(heights[step]), PADDED), response, total)
        simd.store(padded, 0, total)
        for moment in range(MOMENTS):
            moments[index, moment] = padded[moment]
