"""Launches coherence.cu."""

from pathlib import Path

import numpy as np

from ..runtime import cuda
from ..runtime.arrays import Array, namespace

_SOURCE = Path(__file__).with_name("coherence.cu")


def count(binary: Array, row_step: int) -> Array:
    height, width = binary.shape
    counts = namespace(binary).zeros(2, np.uint64)
    arguments = (binary, np.int32(width), np.int32(row_step), counts)
    cuda.launch(_SOURCE, "count_ink_and_changes", cuda.blocks_for(height, row_step), cuda.WARP, arguments)
    return counts
