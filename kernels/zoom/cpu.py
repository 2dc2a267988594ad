"""Two passes over a patch's window: down it with the columns in the vector lanes, then across it with the rows in them."""

import numpy as np

from ..runtime import simd
from ..runtime.jit import inline, kernel
from ..runtime.threads import parallel_for
from . import SIDE, SUBPIXELS

RUN = 16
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
    (height, width), white = image.shape, simd.splat(np.int32(255), RUN)
    for row in range(SIDE):
        start = _box_start(y, row, step, box)
        top, bottom = _pixels_under(start, start + box, height)
        for x in range(left, right, RUN):
            if (bottom - 1) * width + x + RUN <= image.size:
                inks = simd.splat(np.int32(0), RUN)
                for source in range(top, bottom):
                    greys = simd.convert(simd.load(image, source * width + x, RUN), np.int32)
                    inks += simd.splat(_overlap(source, start, box), RUN) * (white - greys)
                simd.store(lines, row * lines.shape[1] + x - left, inks)
                continue
            for at in range(x, min(x + RUN, right)):  # A vector would reach past the image's last pixel.
                lines[row, at - left] = 0
                for source in range(top, bottom):
                    lines[row, at - left] += _overlap(source, start, box) * (255 - image[source, at])


@inline
def _transpose(source: np.ndarray, count: int, target: np.ndarray) -> None:
    """The first `count` columns of `source`, rounded up to fours, become rows of `target`."""
    for row in range(0, SIDE, 8):
        for column in range(0, count, 4):
            a, b, c, d = simd.load_columns(source, row * source.shape[1] + column, source.shape[1])
            simd.store(target, column * SIDE + row, a)
            simd.store(target, (column + 1) * SIDE + row, b)
            simd.store(target, (column + 2) * SIDE + row, c)
            simd.store(target, (column + 3) * SIDE + row, d)


@kernel
def _zoom(image: np.ndarray, points: np.ndarray, steps: np.ndarray, patches: np.ndarray, first: int, last: int) -> None:
    width, widest = image.shape[1], SIDE * steps.max() // SUBPIXELS + 4 + RUN
    lines, columns = np.zeros((SIDE, widest), np.int32), np.empty((widest, SIDE), np.int32)
    turned, inks = np.empty((SIDE, SIDE), np.int32), np.empty((SIDE, SIDE), np.int32)
    for patch in range(first, last):
        step = int(steps[patch % len(steps)])
        box = max(step, SUBPIXELS)
        x, y = int(np.rint(points[patch, 0] * SUBPIXELS)), int(np.rint(points[patch, 1] * SUBPIXELS))
        left, right = _pixels_under(_box_start(x, 0, step, box), _box_start(x, SIDE - 1, step, box) + box, width)
        _sum_down(image, y, step, box, left, right, lines)
        _transpose(lines, right - left, columns)
        # A sum plus a half is never within rounding of a multiple of the area, so this truncates as integers would.
        half, per_area = simd.splat(0.5, SIDE), simd.splat(1 / (box * box), SIDE)
        for column in range(SIDE):
            start, sums = _box_start(x, column, step, box), simd.splat(np.int32(box * box // 2), SIDE)
            begin, end = _pixels_under(start, start + box, width)
            for source in range(begin, end):
                sums += simd.splat(_overlap(source, start, box), SIDE) * simd.load(
                    columns, (source - left) * SIDE, SIDE
                )
            simd.store(
                turned, column * SIDE, simd.convert((simd.convert(sums, np.float64) + half) * per_area, np.int32)
            )
        _transpose(turned, SIDE, inks)
        for pixel in range(0, SIDE * SIDE, SIDE):
            greys = simd.convert(simd.splat(np.int32(255), SIDE) - simd.load(inks, pixel, SIDE), np.uint8)
            simd.store(patches, patch * SIDE * SIDE + pixel, greys)
