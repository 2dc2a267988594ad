"""Launches binarize.cu. Nothing comes back to the host, not even the threshold."""

from pathlib import Path

import numpy as np

from ..clutter import clear_dark_areas
from ..runtime import cuda
from ..runtime.arrays import Array, namespace
from .constants import DARKEST_PAPER, FAINTEST_THRESHOLD, PAPER_WINDOW

_SOURCE = Path(__file__).with_name("binarize.cu")
_TILE, _THREADS, _PIXELS_PER_BLOCK = 64, 256, 8192


def binarize(grey: Array, without_dark_areas: bool) -> Array:
    xp = namespace(grey)
    page, scratch = xp.empty_like(grey), xp.empty_like(grey)
    radius = PAPER_WINDOW // 2
    _filter("Gaussian", grey, page)
    _filter(f"Maximum<{radius}>", page, scratch)
    _filter(f"Mean<{radius}>", scratch, page)
    if without_dark_areas:
        clear_dark_areas(grey, page)

    histogram, threshold = xp.zeros(256, np.uint64), xp.empty(1, np.int32)
    blocks, pixels = cuda.blocks_for(grey.size, _PIXELS_PER_BLOCK), np.int64(grey.size)
    cuda.launch(
        _SOURCE, "paper_to_darkness", blocks, _THREADS, (grey, page, pixels, np.int32(DARKEST_PAPER), histogram)
    )
    cuda.launch(_SOURCE, "otsu", 1, _THREADS, (histogram, np.int32(FAINTEST_THRESHOLD), threshold))
    cuda.launch(_SOURCE, "darkness_to_ink", blocks, _THREADS, (page, pixels, threshold))
    return page


def _filter(kind: str, image: Array, out: Array) -> None:
    height, width = image.shape
    grid = cuda.blocks_for(width, _TILE), cuda.blocks_for(height, _TILE)
    cuda.launch(_SOURCE, f"separable<{kind}>", grid, _THREADS, (image, out, np.int32(height), np.int32(width)))
