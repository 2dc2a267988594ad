"""Launches decorrelate.cu."""

from pathlib import Path

import numpy as np

from ..runtime import cuda
from ..runtime.arrays import Array, namespace
from .plain import plain_decorrelate
from .schedule import CLOSE, FAR, GUESS, MAX_STEPS, SPENT

SOURCE = Path(__file__).with_name("decorrelate.cu")
MAX_TILE = 6  # two matrices of 96 x 97 fit the shared memory of every card from sm_80 on
_SIDE = 16


def decorrelate(w: Array) -> Array:
    tile = cuda.blocks_for(len(w), _SIDE)
    if tile > MAX_TILE or not cuda.has_tensor_cores():
        return plain_decorrelate(w).astype(np.float32)
    padded = tile * _SIDE
    result = namespace(w).empty_like(w)
    schedule = np.int32(MAX_STEPS), *map(np.float32, (GUESS, SPENT, FAR, CLOSE))
    arguments = (w, result, np.int32(len(w)), *schedule)
    cuda.launch(SOURCE, f"decorrelate<{tile}>", 1, _SIDE**2, arguments, 2 * padded * (padded + 1) * w.itemsize)
    return result
