"""Spreads the C++ extension over the thread pool."""

import numpy as np

from ..runtime.threads import parallel_for
from . import _crop

_GRAIN = 1024


def crop(image: np.ndarray, corners: np.ndarray, blank: np.ndarray, patches: np.ndarray) -> None:
    pixels, out = image.view(np.uint8), patches.view(np.uint8)
    blank_row = np.full(patches.shape[2], blank).view(np.uint8)
    parallel_for(
        len(out), lambda start, stop: _crop.crop(pixels, corners[start:stop], blank_row, out[start:stop]), _GRAIN
    )
