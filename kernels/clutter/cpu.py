"""OpenCV's morphology finds the few pixels in question, and Numba tests only those."""

import cv2
import numpy as np

from ..runtime.jit import inline, kernel
from ..runtime.threads import parallel_for
from .constants import (
    AREA_RADIUS,
    BRIGHTEST_AREA,
    CELL,
    FLATNESS,
    INK,
    MARGIN,
    MOST_GAPS,
    MOST_NOT_THIN,
    RUN_PER_RISE,
    SAMPLES_A_SIDE,
    THIN_IN_X,
    THIN_IN_Y,
)

_NO_AREA = 255
_ROWS_PER_GRAIN = 256


def clear_dark_areas(grey: np.ndarray, paper: np.ndarray) -> None:
    cells = _cell_means(grey)
    square, reach = (np.ones((2 * radius + 1,) * 2, np.uint8) for radius in (AREA_RADIUS, AREA_RADIUS + MARGIN))
    darkest, brightest = cv2.erode(cells, square), cv2.dilate(cells, square)
    is_area = (brightest <= BRIGHTEST_AREA) & (brightest - darkest <= FLATNESS)
    if is_area.any():
        level = cv2.erode(np.where(is_area, darkest, np.uint8(_NO_AREA)), reach)
        _clear_cells(paper, (level != _NO_AREA) & (cells.astype(np.int16) + FLATNESS >= level))


@kernel
def _cell_means(grey: np.ndarray) -> np.ndarray:
    """Rounded down. The last row and column fill up the cells that they end in."""
    height, width = grey.shape
    means = np.empty(((height + CELL - 1) // CELL, (width + CELL - 1) // CELL), np.uint8)
    columns = np.empty(means.shape[1] * CELL, np.uint16)
    for cell_y in range(len(means)):
        columns[:] = 0
        for y in range(cell_y * CELL, (cell_y + 1) * CELL):
            row = grey[min(y, height - 1)]
            for x in range(width):
                columns[x] += row[x]
        columns[width:] = columns[width - 1]
        for cell_x in range(means.shape[1]):
            total = 0
            for x in range(CELL):
                total += columns[np.uint64(cell_x * CELL + x)]
            means[cell_y, cell_x] = total // CELL**2
    return means


@kernel
def _clear_cells(paper: np.ndarray, cleared: np.ndarray) -> None:
    for y in range(len(paper)):
        row, cells = paper[y], cleared[y // CELL]
        for x in range(len(row)):
            if cells[np.uint64(x) // np.uint64(CELL)]:
                row[x] = 0


def erase_ruling(binary: np.ndarray, thickness: int, stride: int) -> np.ndarray:
    ink = cv2.threshold(binary, 127, 255, cv2.THRESH_BINARY_INV)[1]
    page = binary.copy()
    for thin_mark, is_level in (THIN_IN_Y, True), (THIN_IN_X, False):
        across = (-1, 1) if is_level else (1, -1)
        thin = cv2.subtract(ink, _opened(ink, np.ones(thickness + 1, np.uint8).reshape(across)))
        marks = cv2.dilate(ink & INK, sideways := np.ones(3, np.uint8).reshape(across))
        marks |= cv2.dilate(thin & thin_mark, sideways)
        arguments = thin, marks, thin_mark, is_level, stride, page
        parallel_for(len(page), lambda first, last, given=arguments: _erase(*given, first, last), _ROWS_PER_GRAIN)  # type: ignore[misc]
    return page


def _opened(ink: np.ndarray, run: np.ndarray) -> np.ndarray:
    """The ink that lies in a whole run. OpenCV's own opening shifts the image if the run's length is even."""
    starts = cv2.erode(ink, run, anchor=(0, 0), borderValue=(0,))
    return cv2.dilate(starts, run, anchor=(run.shape[1] - 1, run.shape[0] - 1))


@inline
def _is_on_line(marks: np.ndarray, thin_mark: int, is_level: bool, y: int, x: int, stride: int, slope: int) -> bool:
    height, width = marks.shape
    gaps, not_thin = 0, 0
    for sample in range(SAMPLES_A_SIDE, 0, -1):  # The far ones fail soonest.
        along = sample * stride
        aside = slope * ((along + RUN_PER_RISE // 2) // RUN_PER_RISE)
        down, right = (aside, along) if is_level else (along, aside)
        has_after = 0 <= y + down < height and 0 <= x + right < width
        has_before = 0 <= y - down < height and 0 <= x - right < width
        after = marks[np.uint64(y + down), np.uint64(x + right)] if has_after else 0
        before = marks[np.uint64(y - down), np.uint64(x - right)] if has_before else after
        after = after if has_after else before
        gaps += (after & INK == 0) + (before & INK == 0)
        not_thin += (after & thin_mark == 0) + (before & thin_mark == 0)
        if gaps > MOST_GAPS and not_thin > MOST_NOT_THIN:
            return False
    return True


@kernel
def _erase(
    thin: np.ndarray,
    marks: np.ndarray,
    thin_mark: int,
    is_level: bool,
    stride: int,
    page: np.ndarray,
    first: int,
    last: int,
) -> None:
    for y in range(first, last):
        row = thin[y]
        for x in range(len(row)):
            if row[x]:
                for slope in (0, -1, 1):
                    if _is_on_line(marks, thin_mark, is_level, y, x, stride, slope):
                        page[y, x] = 255
                        break
