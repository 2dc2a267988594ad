"""One comparison finds a row's steps of grey level. A patch's steps are listed, then summed in registers."""

import numpy as np

from ..runtime import simd
from ..runtime.jit import inline, kernel
from ..runtime.patches import SIDE
from ..runtime.threads import parallel_for
from . import MOMENTS, PADDED

_GRAIN = 2048
_AT_ONCE = 4  # Steps that are listed whether a row has them or not, so that a binary row takes no surprising branch.
_HEAD, _TAIL = 64, PADDED - 64  # LLVM takes a vector apart in each round of a loop unless its lanes are a power of 2.
_ONE = np.uint64(1)


def sum_steps(patches: np.ndarray, responses: np.ndarray, moments: np.ndarray) -> None:
    rows = patches.reshape(-1, SIDE * SIDE)
    parallel_for(len(rows), lambda first, last: _sum(rows[first:last], responses, moments[first:last]), _GRAIN)


@inline
def _list_steps(patch: np.ndarray, side: int, steps: np.ndarray) -> int:
    """Writes each step's y * SIDE + x within the disc's square, and gives their number."""
    corner, count = SIDE // 2 - side // 2, np.uint64(0)
    inner_columns = np.uint64((1 << side) - 2)
    for y in range(side):
        row = (corner + y) * SIDE
        changes = simd.unequal_lanes(simd.load(patch, row, SIDE), simd.load(patch, row - 1, SIDE))
        columns = (changes >> np.uint64(corner) & inner_columns) | np.uint64(patch[np.uint64(row + corner)] != 255)
        at, count = count, count + simd.count_bits(columns)
        while True:
            for _ in range(_AT_ONCE):
                steps[at] = np.uint64(y * SIDE) + simd.trailing_zeros(columns)
                at, columns = at + _ONE, columns & (columns - _ONE)
            if not columns:
                break
    return int(count)


@kernel
def _sum(patches: np.ndarray, responses: np.ndarray, moments: np.ndarray) -> None:
    side = len(responses)
    origin = (SIDE // 2 - side // 2) * (SIDE + 1)
    steps, padded = np.empty(SIDE * SIDE, np.uint16), np.empty(PADDED, np.float32)
    for index in range(len(patches)):
        patch, head, tail = patches[index], simd.splat(np.float32(0), _HEAD), simd.splat(np.float32(0), _TAIL)
        for number in range(_list_steps(patch, side, steps)):
            step = np.int64(steps[number])
            y, x = step // SIDE, step % SIDE
            before, level = np.int32(patch[np.uint64(origin + step - 1)]), np.int32(patch[np.uint64(origin + step)])
            height, at = np.float32((before if x else 255) - level), (y * side + x) * PADDED
            head = simd.fma(simd.splat(height, _HEAD), simd.load(responses, at, _HEAD), head)
            tail = simd.fma(simd.splat(height, _TAIL), simd.load(responses, at + _HEAD, _TAIL), tail)
        simd.store(padded, 0, head)
        simd.store(padded, _HEAD, tail)
        for moment in range(MOMENTS):
            moments[index, moment] = padded[moment]
