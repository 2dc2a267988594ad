"""The steps of scale_space.py on the CPU, where windows fit the cache and threads share them."""

from functools import cache

import numpy as np

from ..runtime.jit import inline, kernel
from ..runtime.simd import LANES, fma, load, splat_at, store
from ..runtime.threads import parallel_for
from .constants import BLUR_RADII, BLUR_SIGMAS, FIRST_OCTAVE
from .scale_space import Window

WINDOW_SHAPE = (512, 512)
_CACHE_LINE = 64
_ROUNDING = 1e-3  # blurring an even shade changes its last bits
_ROWS = 4  # blurred down the columns together, sharing their loads
_RUN = 4 * LANES  # blurred along a row together: enough independent sums to hide the latency of one
_NEAR, _FAR = np.float32(0.75), np.float32(0.25)

for_each = parallel_for


def window_shape(octave_shape: tuple[int, int]) -> tuple[int, int]:
    return WINDOW_SHAPE


def allocate(like: np.ndarray, size: int) -> np.ndarray:
    """Floats that start on a cache line, so that no vector load of a row straddles two."""
    storage = np.empty(size + _CACHE_LINE, np.float32)
    return storage[-storage.ctypes.data % _CACHE_LINE // storage.itemsize :]


def single_shade(source: np.ndarray, window: Window) -> float | None:
    """The one shade of the window and its halo, if there is but one."""
    zoom, margin = 2 if window.octave == FIRST_OCTAVE else 1, window.halo + 2
    rows = slice(max(window.top - margin, 0) // zoom, (window.top + window.height + margin) // zoom)
    columns = slice(max(window.left - margin, 0) // zoom, (window.left + window.width + margin) // zoom)
    area = source[rows, columns]
    return float(area[0, 0]) if np.ptp(area) < _ROUNDING else None


def fetch(source: np.ndarray, window: Window, levels: np.ndarray, level: int) -> None:
    step = _enlarge if window.octave == FIRST_OCTAVE else _copy_mirrored
    step(source, window.top - window.halo, window.left - window.halo, levels[level])


@cache
def _gaussian(level: int) -> np.ndarray:
    sigma, radius = BLUR_SIGMAS[level], BLUR_RADII[level]
    weights = np.exp(-0.5 * (np.arange(-radius, radius + 1) / sigma) ** 2)
    return (weights / weights.sum()).astype(np.float32)[radius:]


def blur(levels: np.ndarray, source: int, level: int, spoilt: int, width: int) -> None:
    _blur(levels[source], levels[level], _gaussian(level), spoilt, width)


@inline
def _mirror(index: int, length: int) -> int:
    """Mirrors an index about the first and last pixel."""
    while index < 0 or index >= length:
        index = -index if index < 0 else 2 * (length - 1) - index
    return index


@inline
def _nearest_two(doubled: int, length: int) -> tuple[int, int]:
    """The two pixels of the page between which a pixel of the enlarged page lies, the nearer first."""
    doubled = _mirror(doubled, 2 * length)
    near = doubled // 2
    return near, min(max(near + 2 * (doubled % 2) - 1, 0), length - 1)


@kernel
def _enlarge(page: np.ndarray, top: int, left: int, out: np.ndarray) -> None:
    """The part from (left, top), an even column, of the page at twice its size, interpolated linearly."""
    height, width = page.shape
    pitch = out.shape[1]
    # Between these columns of the page both neighbours exist, and the loop needs no index arithmetic.
    first, last = max(left // 2, 1), min((left + pitch) // 2, width - 1)
    line = np.empty(last - first + 2, np.float32)
    for row in range(out.shape[0]):
        near_y, far_y = _nearest_two(top + row, height)
        near, far, inner = page[near_y, first - 1 :], page[far_y, first - 1 :], out[row, 2 * first - left :]
        for x in range(len(line)):
            line[x] = _NEAR * np.float32(near[x]) + _FAR * np.float32(far[x])
        for x in range(last - first):
            inner[2 * x] = _NEAR * line[x + 1] + _FAR * line[x]
            inner[2 * x + 1] = _NEAR * line[x + 1] + _FAR * line[x + 2]
        for start, stop in ((0, 2 * first - left), (2 * last - left, pitch)):
            for column in range(start, stop):
                near_x, far_x = _nearest_two(left + column, width)
                nearer = _NEAR * page[near_y, near_x] + _FAR * page[far_y, near_x]
                out[row, column] = _NEAR * nearer + _FAR * (_NEAR * page[near_y, far_x] + _FAR * page[far_y, far_x])


@kernel
def _copy_mirrored(image: np.ndarray, top: int, left: int, out: np.ndarray) -> None:
    """The part of the image from (left, top), mirrored where it passes an edge."""
    height, width = image.shape
    pitch = out.shape[1]
    first, last = max(left, 0), min(left + pitch, width)
    for row in range(out.shape[0]):
        line = image[_mirror(top + row, height)]
        inside, inner = line[first:], out[row, first - left :]
        for x in range(last - first):
            inner[x] = inside[x]
        for start, stop in ((0, first - left), (last - left, pitch)):
            for column in range(start, stop):
                out[row, column] = line[_mirror(left + column, width)]


@inline
def _blur_down(source: np.ndarray, at: int, weights: np.ndarray, lines: np.ndarray, column: int) -> None:
    """Four rows from flat position `at`. The rows above and below slide through registers, two loads a step."""
    pitch, line = source.shape[1], lines.shape[1]
    up0, up1 = load(source, at, LANES), load(source, at + pitch, LANES)
    up2, up3 = load(source, at + 2 * pitch, LANES), load(source, at + 3 * pitch, LANES)
    down0, down1, down2, down3 = up0, up1, up2, up3
    weight = splat_at(weights, 0, LANES)
    sum0, sum1, sum2, sum3 = weight * up0, weight * up1, weight * up2, weight * up3
    for step in range(1, len(weights)):
        up0, up1, up2, up3 = load(source, at - step * pitch, LANES), up0, up1, up2
        down0, down1, down2, down3 = down1, down2, down3, load(source, at + (3 + step) * pitch, LANES)
        weight = splat_at(weights, step, LANES)
        sum0, sum1 = fma(weight, up0 + down0, sum0), fma(weight, up1 + down1, sum1)
        sum2, sum3 = fma(weight, up2 + down2, sum2), fma(weight, up3 + down3, sum3)
    store(lines, column, sum0)
    store(lines, column + line, sum1)
    store(lines, column + 2 * line, sum2)
    store(lines, column + 3 * line, sum3)


@inline
def _blur_along(lines: np.ndarray, at: int, weights: np.ndarray, out: np.ndarray, to: int) -> None:
    total = splat_at(weights, 0, _RUN) * load(lines, at, _RUN)
    for step in range(1, len(weights)):
        total = fma(splat_at(weights, step, _RUN), load(lines, at - step, _RUN) + load(lines, at + step, _RUN), total)
    store(out, to, total)


@kernel
def _blur(source: np.ndarray, out: np.ndarray, weights: np.ndarray, spoilt: int, width: int) -> None:
    """A symmetric separable blur of the first `width` columns, but for a margin of `spoilt` pixels all round.

    `weights` run from the centre outwards. Between the passes, four rows wait in the first-level cache.
    """
    rows, pitch = source.shape
    radius = len(weights) - 1
    line = pitch + 2 * _RUN
    lines = np.zeros((_ROWS, line), np.float32)
    for group in range(spoilt, rows - spoilt, _ROWS):
        top = min(group, rows - spoilt - _ROWS)
        for column in range((spoilt - radius) // LANES * LANES, width - spoilt + radius, LANES):
            _blur_down(source, top * pitch + column, weights, lines, _RUN + column)
        for row in range(_ROWS):
            for run in range(spoilt // LANES * LANES, width - spoilt, _RUN):
                column = min(run, pitch - _RUN)
                _blur_along(lines, row * line + _RUN + column, weights, out, (top + row) * pitch + column)
