"""Two passes over a patch's window: down it with the columns in the vector lanes, and then across it."""

import numpy as np

from ..runtime import simd
from ..runtime.jit import inline, kernel
from ..runtime.threads import parallel_for
from . import SIDE, SUBPIXELS

LANES = simd.LANES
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


@inline
def _sum_down(image: np.ndarray, y: int, step: int, box: int, left: int, right: int, lines: np.ndarray) -> None:
    """Row i of `lines` gets the ink of the columns from `left` to `right`, weighted for row i of the patch."""
    (height, width), white = image.shape, simd.splat(np.int32(255), LANES)
    for row in range(SIDE):
        start = _box_start(y, row, step, box)
        top, bottom = _pixels_under(start, start + box, height)
        for x in range(left, right, LANES):
            if (bottom - 1) * width + x + LANES <= image.size:
                inks = simd.splat(np.int32(0), LANES)
                for source in range(top, bottom):
                    greys = simd.convert(simd.load(image, source * width + x, LANES), np.int32)
                    inks += simd.splat(_overlap(source, start, box), LANES) * (white - greys)
                simd.store(lines, row * lines.shape[1] + x - left, inks)
                continue
            for at in range(x, min(x + LANES, right)):  # A vector would reach past the image's last pixel.
                lines[row, at - left] = 0
                for source in range(top, bottom):
                    lines[row, at - left] += _overlap(source, start, box) * (255 - image[source, at])


@kernel
def _zoom(image: np.ndarray, points: np.ndarray, steps: np.ndarray, patches: np.ndarray, first: int, last: int) -> None:
    width = image.shape[1]
    lines = np.zeros((SIDE, SIDE * steps.max() // SUBPIXELS + 4 + LANES), np.int32)
    sums = np.empty((SIDE, SIDE), np.int32)
    for patch in range(first, last):
        step = int(steps[patch % len(steps)])
        box = max(step, SUBPIXELS)
        x, y = int(np.rint(points[patch, 0] * SUBPIXELS)), int(np.rint(points[patch, 1] * SUBPIXELS))
        left, right = _pixels_under(_box_start(x, 0, step, box), _box_start(x, SIDE - 1, step, box) + box, width)
        _sum_down(image, y, step, box, left, right, lines)
        sums.fill(box * box // 2)
        for column in range(SIDE):
            start = _box_start(x, column, step, box)
            begin, end = _pixels_under(start, start + box, width)
            for source in range(begin, end):
                weight, at = _overlap(source, start, box), np.uint64(source - left)
                for row in range(SIDE):
                    sums[row, column] += weight * lines[row, at]
        # A sum plus a half is never within rounding of a multiple of the area, so this truncates as integers would.
        half, per_area = simd.splat(0.5, LANES), simd.splat(1 / (box * box), LANES)
        for pixel in range(0, SIDE * SIDE, LANES):
            inks = simd.convert((simd.convert(simd.load(sums, pixel, LANES), np.float64) + half) * per_area, np.int32)
            greys = simd.convert(simd.splat(np.int32(255), LANES) - inks, np.uint8)
            simd.store(patches, patch * SIDE * SIDE + pixel, greys)
