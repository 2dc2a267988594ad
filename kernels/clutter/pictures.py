"""Finds stamps, miniatures and large initials. OpenCV works on a small copy of the page, whatever its device."""

import math
from collections.abc import Sequence

import cv2
import numpy as np

from ..runtime.arrays import Array, namespace, to_host

_CELLS_PER_SPACING = 4
_MOST_CELLS = 100_000  # The host's time goes with their number, and a GPU waits for it.
_WIDEST_WINDOW = 1 / 3  # In spacings. A wider one would join the lines of a close hand.
_CORE, _NECK = 5, 2.5  # In spacings. A line of writing is lower than either.
# Lines of writing that touch make a body too, but a ragged one of thin strokes.
_LEAST_CONVEXITY, _LEAST_SOLID_SHARE = 0.92, 0.05
_OUTSIDE = 2


def erase_pictures(binary: Array, spacing: float) -> Array:
    """A page of 0 and 255 without its pictures, or the page itself if it has none. `spacing` is its stroke spacing.

    A body is ink that, with all that it encloses, has room for a square of 5 spacings. It reaches as far as one of
    2.5 can slide from there. It is a picture if it is nearly convex or has broad areas of ink, and then its convex
    hull is erased. If that would take most of the ink, nothing is.
    """
    cell = max(round(spacing / _CELLS_PER_SPACING), math.ceil(math.sqrt(binary.size / _MOST_CELLS)), 1)
    if min(binary.shape) < max(cell, _CORE * spacing):
        return binary
    window = min(cell, math.ceil(_WIDEST_WINDOW * spacing))
    sums = _window_sums(binary, cell, window)
    ink = (sums < 255 * window**2).view(np.uint8)
    pictures = _pictures(ink, sums, max(spacing / cell, 1))
    # What holds most of the ink is the writing itself, in a frame or in a solid block.
    if pictures is None or 2 * cv2.countNonZero(ink & pictures) > cv2.countNonZero(ink):
        return binary
    xp = namespace(binary)
    rows, columns = (
        xp.asarray(np.minimum(np.arange(pixels) // cell, cells - 1))
        for pixels, cells in zip(binary.shape, ink.shape, strict=True)
    )
    return binary | xp.asarray(pictures).take(columns, axis=1).take(rows, axis=0)


def _window_sums(binary: Array, cell: int, window: int) -> np.ndarray:
    """On the host, for each whole cell, the sum over the square of `window` pixels at its top left."""
    xp, (height, width) = namespace(binary), (side // cell for side in binary.shape)
    bands = binary[: height * cell].reshape(height, cell, -1)[:, :window].sum(axis=1, dtype=np.int32)
    columns = xp.ascontiguousarray(bands.T[: width * cell])  # NumPy is slow to reduce a short last axis.
    sums = columns.reshape(width, cell, height)[:, :window].sum(axis=1, dtype=np.int32)
    return to_host(xp.ascontiguousarray(sums.T))


def _pictures(ink: np.ndarray, sums: np.ndarray, spacing: float) -> np.ndarray | None:
    """255 on the cells of pictures. `spacing` is in cells."""
    bodies = _bodies(ink, spacing)
    if not bodies:
        return None
    solid = cv2.erode((sums == 0).view(np.uint8), _square(3), borderValue=(0,))
    hulls = [hull for body in bodies if _is_picture(body, hull := cv2.convexHull(body), solid)]
    if not hulls:
        return None
    pictures = np.zeros_like(ink)
    for hull in hulls:
        cv2.fillConvexPoly(pictures, hull, (255,))
    return cv2.dilate(pictures, _square(3))


def _bodies(ink: np.ndarray, spacing: float) -> Sequence[np.ndarray]:
    """Their outlines."""
    framed = cv2.copyMakeBorder(ink, 1, 1, 1, 1, cv2.BORDER_CONSTANT, value=(0,))
    cv2.floodFill(framed, None, (0, 0), (_OUTSIDE,))
    filled = (framed[1:-1, 1:-1] != _OUTSIDE).view(np.uint8)
    cores = cv2.erode(filled, _square(_CORE * spacing), borderValue=(0,))
    if not cv2.countNonZero(cores):
        return []
    neck = _square(_NECK * spacing)
    opened = cv2.dilate(cv2.erode(filled, neck, borderValue=(0,)), neck)
    for core in _outlines(cores):
        x, y = core[0, 0].tolist()
        if opened[y, x] != 255:
            cv2.floodFill(opened, None, (x, y), (255,))
    return _outlines((opened == 255).view(np.uint8))


def _is_picture(body: np.ndarray, hull: np.ndarray, solid: np.ndarray) -> bool:
    left, top, width, height = cv2.boundingRect(hull)
    area, solid_cells = cv2.contourArea(hull), np.count_nonzero(solid[top : top + height, left : left + width])
    return bool(cv2.contourArea(body) >= _LEAST_CONVEXITY * area or solid_cells >= _LEAST_SOLID_SHARE * area)


def _outlines(shapes: np.ndarray) -> Sequence[np.ndarray]:
    return cv2.findContours(shapes, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]


def _square(side: float) -> np.ndarray:
    """Of an odd side, so that it has a centre."""
    return np.ones((int(side) | 1,) * 2, np.uint8)
