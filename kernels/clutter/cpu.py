"""OpenCV's morphology finds the few pixels in question, and Numba tests only those."""

from functools import partial

import cv2
import numpy as np

from ..runtime.jit import inline, kernel
from ..runtime.threads import parallel_for
from .constants import (
    AREA_RADIUS,
    BRIGHTEST_AREA,
    CELL,
    INK_CONTRAST,
    MARGIN,
    MOST_GAPS,
    MOST_NOT_THIN,
    RANGE_WEIGHT,
    RUN_PER_RISE,
    SAMPLES_A_SIDE,
)

_NO_AREA = 255
_ROWS_PER_GRAIN = 256
_THIN = 64  # A mark is 1 for ink and this much more for thin ink, so that one sum counts both.
_PLACES = 2 * SAMPLES_A_SIDE


def clear_dark_areas(grey: np.ndarray, paper: np.ndarray) -> None:
    cells = _cell_means(grey)
    square, reach = (np.ones((2 * radius + 1,) * 2, np.uint8) for radius in (AREA_RADIUS, AREA_RADIUS + MARGIN))
    darkest, brightest = cv2.erode(cells, square), cv2.dilate(cells, square)
    is_area = cv2.addWeighted(brightest, 1 + RANGE_WEIGHT, darkest, -RANGE_WEIGHT, 0) <= BRIGHTEST_AREA
    if is_area.any():
        level = cv2.erode(np.where(is_area, darkest, np.uint8(_NO_AREA)), reach)
        _clear_cells(paper, (level != _NO_AREA) & (cells.astype(np.int16) + INK_CONTRAST >= level))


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
    ink = cv2.threshold(binary, 127, 1, cv2.THRESH_BINARY_INV)[1]
    page, thin, marks, scratch = binary.copy(), *(np.empty_like(binary) for _ in range(3))
    along = stride * np.arange(1, SAMPLES_A_SIDE + 1)
    aside = np.outer((0, -1, 1), (along + RUN_PER_RISE // 2) // RUN_PER_RISE)
    along = np.broadcast_to(along, aside.shape)
    for across, down, right in ((-1, 1), aside, along), ((1, -1), along, aside):
        run = np.ones(thickness + 1, np.uint8).reshape(across)
        # OpenCV's own opening would shift the image where the run's length is even.
        cv2.erode(ink, run, scratch, anchor=(0, 0), borderValue=(0,))
        thick = cv2.dilate(scratch, run, thin, anchor=(run.shape[1] - 1, run.shape[0] - 1))
        cv2.subtract(ink, thick, thin)
        cv2.dilate(cv2.addWeighted(thin, _THIN, ink, 1, 0, scratch), np.ones(3, np.uint8).reshape(across), marks)
        rooms = _room(len(page), down), _room(page.shape[1], right)
        erase = partial(_erase, thin, marks.ravel(), down * page.shape[1] + right, *rooms, page)
        parallel_for(len(page), erase, _ROWS_PER_GRAIN)
    return page


def _room(length: int, shifts: np.ndarray) -> np.ndarray:
    """For each place along one axis and each line, how many of its shifts stay on the page, forwards and backwards."""
    room = np.empty((length, len(shifts), 2), np.int8)
    for line, shift in enumerate(shifts):
        towards_start = np.searchsorted(np.abs(shift), np.arange(length), side="right")
        room[:, line] = np.column_stack([towards_start[::-1], towards_start][:: 1 if shift[-1] >= 0 else -1])
    return room


@inline
def _passes(total: int) -> bool:
    return total % _THIN >= _PLACES - MOST_GAPS or total // _THIN >= _PLACES - MOST_NOT_THIN


@inline
def _is_on_line(marks: np.ndarray, at: int, shifts: np.ndarray, line: int, after: int, before: int) -> bool:
    both, total = min(after, before), 0
    side = 1 if after > before else -1
    for sample in range(both, max(after, before)):
        total += 2 * marks[np.uint64(at + side * shifts[line, np.uint64(sample)])]
    for sample in range(both // 3, both):
        shift = shifts[line, np.uint64(sample)]
        total += marks[np.uint64(at + shift)] + marks[np.uint64(at - shift)]
    if not _passes(total + both // 3 * 2 * (_THIN + 1)):  # Not even if the nearest places all had thin ink.
        return False
    for sample in range(both // 3):
        total += marks[at + shifts[line, sample]] + marks[at - shifts[line, sample]]
    return _passes(total)


@kernel
def _erase(
    thin: np.ndarray,
    marks: np.ndarray,
    shifts: np.ndarray,
    room_y: np.ndarray,
    room_x: np.ndarray,
    page: np.ndarray,
    first: int,
    last: int,
) -> None:
    width = thin.shape[1]
    columns = np.empty(width + 1, np.int64)
    for y in range(first, last):
        row, found = thin[y], np.uint64(0)
        for x in range(width):
            columns[found] = x
            found += np.uint64(row[x])
        for x in columns[: np.int64(found)]:
            for line in range(len(shifts)):
                after = min(room_y[y, line, 0], room_x[x, line, 0])
                before = min(room_y[y, line, 1], room_x[x, line, 1])
                if _is_on_line(marks, y * width + x, shifts, line, np.int64(after), np.int64(before)):
                    page[y, x] = 255
                    break
