"""How exactly letters repeat. It tells print from a hand so neat that the network takes it for print."""

import math

import cv2
import numpy as np

from ..kernels.dense import SIDE, crop_views
from .contrast import BLOCK, SPACING, places_of, square

_LETTERS, _BLOCKS = 500, 1000  # The most that are compared, and the blocks that hold about as many.
_LEAST_LETTERS = 12
_GAIN_A_DECADE = 0.4  # More letters offer closer twins.
_PEAK_SIGMA, _LEAST_PEAK = 0.3 * SPACING, 60
_OFFSETS = np.arange(SIDE) - (SIDE - 1) / 2
_WINDOW = np.exp(-(_OFFSETS[:, None] ** 2 + _OFFSETS**2) / (2 * (0.8 * SPACING) ** 2)).ravel().astype(np.float32)


def repetition(marks: np.ndarray, blocks: np.ndarray) -> float:
    """-log10(1 - r), where r is a typical letter's correlation with its best twin among those blocks.

    Hands give about 1 to 1.4, and print 1.4 to 3. Letters are compared around the peaks of the blurred marks, which
    lie in the same place in each copy of a type.
    """
    rows, columns = (axis[:_BLOCKS] for axis in places_of(blocks))
    top, bottom, left, right = max(0, rows[0] - 1), rows[-1] + 2, max(0, columns.min() - 1), columns.max() + 2
    marks = marks[BLOCK * top : BLOCK * bottom, BLOCK * left : BLOCK * right]
    peaks = _peaks(marks, blocks[top:, left:])
    if len(peaks) < _LEAST_LETTERS:
        return 1.0
    views = crop_views(255 - cv2.GaussianBlur(marks, (3, 3), 0.6), peaks[:, None]).reshape(len(peaks), -1)
    letters = (views - np.average(views, axis=1, weights=_WINDOW**2, keepdims=True)) * _WINDOW
    letters /= np.linalg.norm(letters, axis=1, keepdims=True) + 1e-9
    correlations = cv2.mulTransposed(letters, False) - 2 * np.eye(len(letters))
    twins = float(np.percentile(correlations.max(axis=1), 70))
    return -math.log10(1.0001 - twins) + _GAIN_A_DECADE * math.log10(_LETTERS / len(peaks))


def _peaks(marks: np.ndarray, blocks: np.ndarray) -> np.ndarray:
    """The first few, as (x, y) to a fraction of a pixel."""
    blurred = cv2.GaussianBlur(marks.astype(np.float32), (13, 13), _PEAK_SIGMA)
    is_peak = (blurred == cv2.dilate(blurred, square(5))) & (blurred > _LEAST_PEAK)
    y, x = (axis + 1 for axis in places_of(is_peak[1:-1, 1:-1]))
    y, x = (axis[blocks[y // BLOCK, x // BLOCK]][:_LETTERS] for axis in (y, x))

    def vertex(before: np.ndarray, after: np.ndarray) -> np.ndarray:
        return 0.5 + 0.5 * (before - after) / (before - 2 * blurred[y, x] + after - 1e-3)

    across, down = vertex(blurred[y, x - 1], blurred[y, x + 1]), vertex(blurred[y - 1, x], blurred[y + 1, x])
    return np.column_stack([x + across, y + down])
