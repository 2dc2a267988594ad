"""What the two page networks see: how dark each pixel is against its paper, relative to the strokes around it.

Sizes here are in the pixels of a page that is scaled so that its strokes stand `SPACING` apart.
"""

from functools import cached_property

import cv2
import numpy as np

from ..pages.selection import fitted
from .pyramid import halved, stacked, stretched

SPACING = 7.0
BLOCK = 8
"""The networks judge the page in squares of this side."""
REDUCTIONS = (1, 3, 9)
"""Of the three views around a block, which span about 2, 7 and 20 stroke spacings."""

_WIDEST_STROKE = 9
_GROUND_BLOCKS = 7
_LEAST_STRENGTH = 6  # Grey levels. Fainter marks are not amplified in full.
_LEAST_MARK = 90  # of 255, in a block that is worth judging


def square(side: int) -> np.ndarray:
    return np.ones((side, side), np.uint8)


def pooled(image: np.ndarray, side: int) -> np.ndarray:
    """The largest value in each square of a grid."""
    return np.ascontiguousarray(cv2.dilate(image, square(side), anchor=(0, 0))[::side, ::side])


def block_means(image: np.ndarray) -> np.ndarray:
    for _ in range(BLOCK.bit_length() - 1):
        image = halved(image)
    return image


def spread(grid: np.ndarray, side: int, shape: tuple[int, ...]) -> np.ndarray:
    """The inverse of `pooled`, interpolated."""
    return stretched(grid, (side, side), shape)


class Contrast:
    """`paper` is the ground's brightness, `darkness` how far the page falls below it, and `marks` that from 0 to 255."""

    def __init__(self, grey: np.ndarray, selection: np.ndarray | None = None) -> None:
        self.selection = None if selection is None else fitted(selection, grey.shape)
        self.paper = _paper(grey)
        self.darkness = cv2.subtract(self.paper, grey)
        self._peaks = peaks = pooled(self.darkness, BLOCK // 2)
        near, far = (cv2.blur(cv2.dilate(peaks, square(side)), (side, side)) for side in (3, 15))
        strength = cv2.addWeighted(near, 0.5, far, 0.5, _LEAST_STRENGTH)
        self.marks = cv2.divide(self.darkness, spread(strength, BLOCK // 2, grey.shape), scale=255)

    @cached_property
    def blocks(self) -> np.ndarray:
        """Which blocks hold a mark that is selected."""
        marks = self.marks if self.selection is None else self.marks & self.selection
        return (pooled(marks, BLOCK) >= _LEAST_MARK) & (pooled(self._peaks, 2) >= _LEAST_STRENGTH)


class Views:
    """The marks at each reduction, one above the other in one `image` of dark on white."""

    def __init__(self, marks: np.ndarray) -> None:
        levels = [marks]
        for _ in REDUCTIONS[1:]:
            rows, columns = (slice(min(1, side - 1), None, 3) for side in levels[-1].shape)
            levels.append(cv2.blur(levels[-1], (3, 3), borderType=cv2.BORDER_CONSTANT)[rows, columns].copy())
        self.image, self._origins = stacked([~level for level in levels])

    def around(self, centres: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The arguments of `FusedDense.at_points`, for float32 (n, 2) points of the marks."""
        return self.image, centres[:, None] / np.array(REDUCTIONS, np.float32)[:, None] + self._origins


def places_of(marks: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """As `np.nonzero`, which is ten times slower in two dimensions than in one."""
    return np.divmod(np.flatnonzero(marks).astype(np.int32), max(1, marks.shape[1]))


def centres_of(rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """Of those blocks, as x and y."""
    return (np.column_stack([columns, rows]).astype(np.float32) + 0.5) * BLOCK


def _paper(grey: np.ndarray) -> np.ndarray:
    """A closing fills the strokes and keeps the edges of the sheet. The median keeps it from bridging bright holes."""
    closed = cv2.morphologyEx(grey, cv2.MORPH_CLOSE, square(_WIDEST_STROKE))
    ground = cv2.medianBlur(np.ascontiguousarray(closed[::BLOCK, ::BLOCK]), _GROUND_BLOCKS)
    return cv2.min(closed, spread(ground, BLOCK, grey.shape))


def logistic(logits: np.ndarray) -> np.ndarray:
    return 0.5 + 0.5 * np.tanh(0.5 * logits)
