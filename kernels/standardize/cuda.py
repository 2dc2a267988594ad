"""Launches standardize.cu."""

from pathlib import Path

import numpy as np

from ..runtime import cuda
from ..runtime.arrays import Array

_SOURCE = Path(__file__).with_name("standardize.cu")
_WARPS = 4


def standardize(patches: Array, result: Array) -> None:
    arguments = (patches, np.int64(len(patches)), result)
    cuda.launch(_SOURCE, "standardize", cuda.blocks_for(len(patches), _WARPS), (cuda.WARP, _WARPS), arguments)
