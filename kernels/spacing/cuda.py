"""Launches spacing.cu."""

from pathlib import Path

import numpy as np

from ..runtime import cuda
from ..runtime.arrays import Array, namespace
from . import LONGEST

_SOURCE = Path(__file__).with_name("spacing.cu")
_WARPS = 8


def count_distances(image: Array) -> Array:
    counts = namespace(image).zeros(LONGEST, np.uint64)
    arguments = (image, *map(np.int32, image.shape), counts)
    cuda.launch(_SOURCE, "count_distances", cuda.blocks_for(len(image), _WARPS), (cuda.WARP, _WARPS), arguments)
    return counts
