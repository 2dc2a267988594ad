"""Binarising in integers, with OpenCV's roundings. A filter goes down the columns into one row, and then along it."""

from collections.abc import Callable
from functools import partial

import numpy as np

from ..clutter import clear_dark_areas
from ..runtime.jit import inline, kernel
from ..runtime.threads import parallel_for
from .constants import DARKEST_PAPER, FAINTEST_THRESHOLD, PAPER_WINDOW

_TAPS = np.array([1, 2, 7, 16, 31, 45, 52, 45, 31, 16, 7, 2, 1], np.int32)  # Sigma 2, in 256ths.
_BLUR_RADIUS = len(_TAPS) // 2
_RADIUS = PAPER_WINDOW // 2
_RUN = 8  # A window is a whole number of runs and one pixel, and neighbouring windows share the runs.
_GREYS = 256
_PIXELS_PER_GRAIN = 1 << 18


def binarize(grey: np.ndarray, without_dark_areas: bool) -> np.ndarray:
    page, scratch = np.empty_like(grey), np.empty_like(grey)
    source = grey.view()
    source.flags.writeable = False  # So that read-only pages need no second compilation.
    histograms = []

    def in_bands(step: Callable[[int, int], object]) -> None:
        parallel_for(len(grey), step, max(2 * PAPER_WINDOW, _PIXELS_PER_GRAIN // grey.shape[1]))

    in_bands(partial(_smooth, source, page))
    in_bands(partial(_brightest, page, scratch))
    in_bands(partial(_mean, scratch, page))
    if without_dark_areas:
        clear_dark_areas(grey, page)
    in_bands(lambda first, last: histograms.append(_paper_to_darkness(source, page, first, last)))
    in_bands(partial(_darkness_to_ink, page, np.uint8(max(_otsu(np.sum(histograms, axis=0)), FAINTEST_THRESHOLD))))
    return page


def _otsu(histogram: np.ndarray) -> int:
    """The first value that best splits the histogram into those up to it and those above."""
    light, light_sum = histogram.cumsum(dtype=float), (histogram * np.arange(_GREYS)).cumsum(dtype=float)
    dark, dark_sum = light[-1] - light, light_sum[-1] - light_sum
    return int(np.argmax(light * dark * (dark_sum / np.maximum(dark, 1) - light_sum / np.maximum(light, 1)) ** 2))


@inline
def _mirror(index: int, length: int) -> int:
    while length > 1 and not 0 <= index < length:
        index = -index if index < 0 else 2 * (length - 1) - index
    return index if length > 1 else 0


@inline
def _mirror_ends(line: np.ndarray, radius: int) -> None:
    width = len(line) - 2 * radius
    for step in range(1, radius + 1):
        line[radius - step] = line[radius + _mirror(-step, width)]
        line[radius + width - 1 + step] = line[radius + _mirror(width - 1 + step, width)]


@inline
def _larger(first: np.ndarray, second: np.ndarray, out: np.ndarray) -> None:
    for x in range(len(out)):
        out[x] = max(first[x], second[x])


@kernel
def _smooth(image: np.ndarray, out: np.ndarray, first: int, last: int) -> None:
    height, width = image.shape
    line = np.empty(width + 2 * _BLUR_RADIUS, np.uint16)
    sums = line[_BLUR_RADIUS:]
    for y in range(first, last):
        centre, row = image[y], out[y]
        for x in range(width):
            sums[x] = _TAPS[_BLUR_RADIUS] * centre[x]
        for step in range(1, _BLUR_RADIUS + 1):
            above, below = image[_mirror(y - step, height)], image[_mirror(y + step, height)]
            weight = np.uint16(_TAPS[_BLUR_RADIUS + step])
            for x in range(width):
                sums[x] += weight * (above[x] + below[x])
        _mirror_ends(line, _BLUR_RADIUS)
        for x in range(width):
            total = np.int32(1 << 15)
            for tap in range(len(_TAPS)):
                total = np.int32(total + _TAPS[tap] * line[x + tap])
            row[x] = total >> 16


@kernel
def _brightest(image: np.ndarray, out: np.ndarray, first: int, last: int) -> None:
    """A window down the columns is the end of one block of rows and the start of the next (van Herk 1992)."""
    height, width = image.shape
    ends, starts = np.zeros((PAPER_WINDOW + 1, width), np.uint8), np.empty((2, width), np.uint8)
    line, runs = np.empty(width + 2 * _RADIUS, np.uint8), np.empty(width + 2 * _RADIUS - _RUN, np.uint8)
    for y in range(first, last):
        place = (y - first) % PAPER_WINDOW
        if place == 0:
            starts[:] = 0
            for step in range(PAPER_WINDOW - 1, -1, -1):
                _larger(ends[step + 1], image[_mirror(y - _RADIUS + step, height)], ends[step])
        _larger(starts[1 - y % 2], image[_mirror(y + _RADIUS, height)], starts[y % 2])
        _larger(ends[place], starts[y % 2], line[_RADIUS:-_RADIUS])
        _mirror_ends(line, _RADIUS)
        for x in range(len(runs)):
            most = line[x]
            for step in range(1, _RUN):
                most = max(most, line[x + step])
            runs[x] = most
        row = out[y]
        for x in range(width):
            most = line[x + 2 * _RADIUS]
            for run in range(PAPER_WINDOW // _RUN):
                most = max(most, runs[x + run * _RUN])
            row[x] = most


@kernel
def _mean(image: np.ndarray, out: np.ndarray, first: int, last: int) -> None:
    height, width = image.shape
    line, runs = np.zeros(width + 2 * _RADIUS, np.uint16), np.empty(width + 2 * _RADIUS - _RUN, np.int32)
    sums = line[_RADIUS:]
    for y in range(first - _RADIUS - 1, first + _RADIUS):
        entering = image[_mirror(y, height)]
        for x in range(width):
            sums[x] += entering[x]
    for y in range(first, last):
        entering, leaving, row = image[_mirror(y + _RADIUS, height)], image[_mirror(y - _RADIUS - 1, height)], out[y]
        for x in range(width):
            sums[x] += np.int32(entering[x]) - np.int32(leaving[x])
        _mirror_ends(line, _RADIUS)
        for x in range(len(runs)):
            total = np.int32(0)
            for step in range(_RUN):
                total = np.int32(total + line[x + step])
            runs[x] = total
        for x in range(width):
            total = np.int32(line[x + 2 * _RADIUS])
            for run in range(PAPER_WINDOW // _RUN):
                total = np.int32(total + runs[x + run * _RUN])
            # The area is odd, so no mean is near enough to a half for float32 to round it wrongly.
            row[x] = np.int32(np.float32(total) * np.float32(1 / PAPER_WINDOW**2) + np.float32(0.5))


@kernel
def _paper_to_darkness(grey: np.ndarray, page: np.ndarray, first: int, last: int) -> np.ndarray:
    """Returns the band's histogram."""
    counts = np.zeros((4, _GREYS), np.int64)  # Most neighbours are equal, and would wait for one another's count.
    for y in range(first, last):
        greys, row = grey[y], page[y]
        for x in range(len(row)):
            ink, paper = np.uint8(max(row[x], greys[x]) - greys[x]), max(row[x], np.uint8(DARKEST_PAPER))
            row[x] = np.int32(np.rint(np.float32(255) * np.float32(ink) / np.float32(paper)))
        for quad in range(len(row) // 4):
            for lane in range(4):
                counts[lane, row[4 * quad + lane]] += 1
        for x in range(len(row) // 4 * 4, len(row)):
            counts[0, row[x]] += 1
    for lane in range(1, 4):
        for value in range(_GREYS):
            counts[0, value] += counts[lane, value]
    return counts[0]


@kernel
def _darkness_to_ink(page: np.ndarray, threshold: np.uint8, first: int, last: int) -> None:
    for y in range(first, last):
        row = page[y]
        for x in range(len(row)):
            row[x] = 0 if row[x] > threshold else 255
