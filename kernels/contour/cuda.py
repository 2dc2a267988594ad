"""Launches contour.cu."""

from pathlib import Path

import numpy as np

from ..runtime import cuda
from ..runtime.arrays import Array

_SOURCE = Path(__file__).with_name("contour.cu")
_WARPS = 4


def count_tiles(image: Array, counts: Array) -> None:
    arguments = (image, *map(np.int32, (*image.shape, counts.size)), counts)
    cuda.launch(_SOURCE, "count_tiles", cuda.blocks_for(counts.size, _WARPS), (cuda.WARP, _WARPS), arguments)


def pick(image: Array, ends: Array, points: Array) -> None:
    arguments = (image, *map(np.int32, (*image.shape, ends.size)), ends, np.int32(len(points)), points)
    cuda.launch(_SOURCE, "pick", cuda.blocks_for(len(points), _WARPS), (cuda.WARP, _WARPS), arguments)
