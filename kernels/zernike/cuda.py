"""Launches zernike.cu."""

from pathlib import Path

import numpy as np

from ..runtime import cuda
from ..runtime.arrays import Array

_SOURCE = Path(__file__).with_name("zernike.cu")
_WARPS = 4


def sum_steps(patches: Array, responses: Array, moments: Array) -> None:
    arguments = (patches, np.int64(len(patches)), responses, np.int32(len(responses)), moments)
    cuda.launch(_SOURCE, "sum_steps", cuda.blocks_for(len(patches), _WARPS), (cuda.WARP, _WARPS), arguments)
