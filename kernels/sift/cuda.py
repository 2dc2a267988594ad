"""R-SIFT on a GPU. While it walks the scale space, the host never waits for the device."""

from pathlib import Path

import numpy as np

from ..runtime import cuda
from ..runtime.arrays import Array, namespace
from . import cuda_levels
from .constants import DESCRIPTION_LEVELS, DESCRIPTION_REACH, DETECTION_LEVELS, DETECTION_REACH
from .scale_space import Window, both_signs, visit_windows

PIXELS_PER_POINT = 32  # far denser than any writing
_EXTREMA = Path(__file__).with_name("extrema.cu")
_DESCRIPTORS = Path(__file__).with_name("descriptors.cu")
_BLOCK = (32, 4)


def detect(page: Array, bright: bool) -> Array:
    points, count = _detect_up_to(page, bright, page.size // PIXELS_PER_POINT + 1)
    if count > len(points):
        points, count = _detect_up_to(page, bright, count)
    return points[:count]


def _detect_up_to(page: Array, bright: bool, capacity: int) -> tuple[Array, int]:
    """A buffer with the first points found, and how many there are in all."""
    xp = namespace(page)
    points, count = xp.empty((capacity, 4), np.float32), xp.zeros(1, np.int32)

    def visit(window: Window, levels: Array) -> None:
        grid = cuda.blocks_for(window.width, _BLOCK[0]), cuda.blocks_for(window.height, _BLOCK[1])
        arguments = (*_band(window, levels), points, np.int32(capacity), count)
        cuda.launch(_EXTREMA, "find_keypoints", grid, _BLOCK, arguments)

    visit_windows(page, cuda_levels, DETECTION_LEVELS, DETECTION_REACH, both_signs(visit) if bright else visit)
    return points, count.item()


def describe(page: Array, points: Array, descriptors: Array) -> None:
    def visit(window: Window, levels: Array) -> None:
        arguments = (*_band(window, levels), points, descriptors)
        cuda.launch(_DESCRIPTORS, "describe", len(points), descriptors.shape[1], arguments)

    visit_windows(page, cuda_levels, DESCRIPTION_LEVELS, DESCRIPTION_REACH, visit)


def _band(window: Window, levels: Array) -> tuple[Array, ...]:
    _, rows, pitch = levels.shape
    return levels, *map(np.int32, (pitch, rows * pitch, *window))
