"""Launches crop.cu."""

from pathlib import Path

import numpy as np

from ..runtime import cuda
from ..runtime.arrays import Array

_SOURCE = Path(__file__).with_name("crop.cu")
_WORDS = {1: "unsigned char", 2: "unsigned short", 4: "unsigned int", 8: "unsigned long long"}
_BLOCK = (32, 4)


def crop(image: Array, corners: Array, blank: np.ndarray, patches: Array) -> None:
    sizes = map(np.int32, (*image.shape, patches.shape[1]))
    blank_bits = blank.view(f"u{image.itemsize}")[()]
    name = f"crop<{_WORDS[image.itemsize]}>"
    cuda.launch(_SOURCE, name, len(patches), _BLOCK, (image, corners, patches, *sizes, blank_bits))
