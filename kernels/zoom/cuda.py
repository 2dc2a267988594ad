"""Launches zoom.cu."""

from pathlib import Path

import numpy as np

from ..runtime import cuda
from ..runtime.arrays import Array
from . import SIDE

_SOURCE = Path(__file__).with_name("zoom.cu")
_BLOCK = (SIDE, 4)


def zoom(image: Array, points: Array, steps: Array, patches: Array) -> None:
    arguments = (image, *map(np.int32, image.shape), points, steps, np.int32(len(steps)), patches)
    cuda.launch(_SOURCE, "zoom", len(points), _BLOCK, arguments)
