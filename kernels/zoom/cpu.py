"""Two passes, which each add up whole rows and so vectorise: down the window, and then, transposed, across it."""

import numpy as np

from ..runtime.jit import inline, kernel
from ..runtime.threads import parallel_for
from . import SIDE, SUBPIXELS

_PATCHES_PER_GRAIN = 64


def zoom(image: np.ndarray, points: np.ndarray, steps: np.ndarray, patches: np.ndarray) -> None:
    parallel_for(len(points), lambda first, last: _zoom(image, points, steps, patches, first, last), _PATCHES_PER_GRAIN)


@inline
def _box_start(centre: int, index: int, step: int, box: int) -> int:
    return centre + (((2 * index + 1 - SIDE) * step - box) >> 1)


@inline
def _pixels_under(start: int, end: int, length: int) -> tuple[int, int]:
    first = min(max(start // SUBPIXELS, 0), length)
    return first, max(first, min((end - 1) // SUBPIXELS + 1, length))


@inline
def _overlap(pixel: int, start: int, box: int) -> np.int32:
    return np.int32(min((pixel + 1) * SUBPIXELS, start + box) - max(pixel * SUBPIXELS, start))


@kernel
def _zoom(image: np.ndarray, points: np.ndarray, steps: np.ndarray, patches: np.ndarray, first: int, last: int) -> None:
    height, width = image.shape
    widest = SIDE * steps.max() // SUBPIXELS + 4
    line, by_column, sums = np.empty(widest, np.int32), np.empty((widest, SIDE), np.int32), np.empty(SIDE, np.int32)
    for patch in range(first, last):
        step = int(steps[patch % len(steps)])
        box = max(step, SUBPIXELS)
        x, y = int(np.rint(points[patch, 0] * SUBPIXELS)), int(np.rint(points[patch, 1] * SUBPIXELS))
        left, right = _pixels_under(_box_start(x, 0, step, box), _box_start(x, SIDE - 1, step, box) + box, width)
        for row in range(SIDE):
            start = _box_start(y, row, step, box)
            top, bottom = _pixels_under(start, start + box, height)
            line[: right - left] = 0
            for source in range(top, bottom):
                weight, greys = _overlap(source, start, box), image[source, left:right]
                for at in range(right - left):
                    line[at] += np.int32(weight * np.int32(255 - greys[at]))
            for at in range(right - left):
                by_column[at, row] = line[at]
        # A sum plus a half is never within rounding of a multiple of the area, so this truncates as integers would.
        half, per_area = box * box // 2 + 0.5, 1 / (box * box)
        for column in range(SIDE):
            start = _box_start(x, column, step, box)
            begin, end = _pixels_under(start, start + box, width)
            sums[:] = 0
            for source in range(begin, end):
                weight, inks = _overlap(source, start, box), by_column[source - left]
                for row in range(len(inks)):
                    sums[row] += np.int32(weight * inks[row])
            for row in range(len(sums)):
                sums[row] = 255 - np.int32((sums[row] + half) * per_area)
            for row in range(SIDE):
                patches[patch, row, column] = sums[row]
