"""Upright SIFT descriptors of the points in one window.

Without rotation, the Gaussian and the interpolation between cells factor into a weight for the row and one for the
column. So each row of gradients is summed into one row of cells, and that into the descriptor.
"""

import math

import numpy as np

from ..runtime.jit import inline, kernel
from ..runtime.simd import fma, load, splat, store
from .constants import CELL_SIGMAS, CELLS, LARGEST_SHARE, LAYERS, ORIENTATIONS, SIGMA
from .scale_space import Window

_WRAPPED_ORIENTATIONS = ORIENTATIONS + 2  # the last two are the first two again
_ROW_BINS = _WRAPPED_ORIENTATIONS * CELLS
_F = np.float32
# atan(t) / t for |t| <= 1 in powers of t², to 1e-5 (Abramowitz and Stegun 4.4.47), in units of one orientation.
_ATAN = tuple(_F(c * ORIENTATIONS / math.tau) for c in (0.9998660, -0.3302995, 0.1801410, -0.0851330, 0.0208351))


@inline
def _orientation(dx: np.float32, dy: np.float32) -> np.float32:
    """The angle from 0 to ORIENTATIONS. Unlike the library's arctangent, this vectorises."""
    t = min(abs(dx), abs(dy)) / max(abs(dx), abs(dy), _F(1e-20))
    square = t * t
    angle = t * (_ATAN[0] + square * (_ATAN[1] + square * (_ATAN[2] + square * (_ATAN[3] + square * _ATAN[4]))))
    angle = _F(ORIENTATIONS / 4) - angle if abs(dy) > abs(dx) else angle
    angle = _F(ORIENTATIONS / 2) - angle if dx < 0 else angle
    return _F(ORIENTATIONS) - angle if dy < 0 else angle


@inline
def _cell_weights(cell_width: float, radius: int) -> np.ndarray:
    """How much each offset from -radius to radius counts for each cell along that axis."""
    weights = np.empty((2 * radius + 1, CELLS), _F)
    for offset in range(-radius, radius + 1):
        position = offset / cell_width
        gaussian = math.exp(-2 * (position / CELLS) ** 2)
        for cell in range(CELLS):
            weights[offset + radius, cell] = gaussian * max(1 - abs(position + (CELLS - 1) / 2 - cell), 0)
    return weights


@inline
def _normalize(descriptor: np.ndarray) -> None:
    for limit in (LARGEST_SHARE, 1.0):
        squares = 1e-30
        for value in descriptor:
            squares += value * value
        scale = _F(squares**-0.5)
        for index in range(len(descriptor)):
            descriptor[index] = min(descriptor[index] * scale, _F(limit))


@inline
def _sum_row(sizes: np.ndarray, angles: np.ndarray, weights: np.ndarray, bins: np.ndarray) -> None:
    """Shares each gradient between its two nearest orientations, for all cells of the row at once."""
    store(bins, 0, splat(_F(0), _ROW_BINS))
    for i in range(len(sizes)):
        lower = int(angles[i])
        upper_share = sizes[i] * (angles[i] - _F(lower))
        weight, at = load(weights, i * CELLS, CELLS), lower * CELLS
        store(bins, at, fma(weight, splat(sizes[i] - upper_share, CELLS), load(bins, at, CELLS)))
        store(bins, at + CELLS, fma(weight, splat(upper_share, CELLS), load(bins, at + CELLS, CELLS)))


@inline
def _sum_gradients(level: np.ndarray, window: Window, x: int, y: int, cell_width: float, cells: np.ndarray) -> None:
    radius = int(cell_width * (CELLS + 1) / 2)
    weights = _cell_weights(cell_width, radius)
    left, right = max(x - radius, 1), min(x + radius + 1, window.octave_width - 1)
    column, column_weights = left - window.left + window.halo, weights[left - x + radius :]
    sizes, angles, bins = np.empty(right - left, _F), np.empty(right - left, _F), np.empty(_ROW_BINS, _F)
    for line in range(max(y - radius, 1), min(y + radius + 1, window.octave_height - 1)):
        row = line - window.top + window.halo
        above, middle, below = level[row - 1, column:], level[row, column - 1 :], level[row + 1, column:]
        for i in range(right - left):
            dx, dy = middle[i + 2] - middle[i], above[i] - below[i]
            sizes[i], angles[i] = np.sqrt(dx * dx + dy * dy), _orientation(dx, dy)
        _sum_row(sizes, angles, column_weights, bins)
        for cell in range(CELLS):
            weight, at = splat(weights[line - y + radius, cell], _ROW_BINS), cell * _ROW_BINS
            store(cells, at, fma(weight, load(bins, 0, _ROW_BINS), load(cells, at, _ROW_BINS)))


@kernel
def describe_window(levels: np.ndarray, window: Window, points: np.ndarray, descriptors: np.ndarray) -> None:
    """Fills the descriptors, zero so far, of the points that lie in the window."""
    zoom = 2.0**-window.octave
    for index in range(len(points)):
        x = min(int(np.rint(points[index, 0] * zoom)), window.octave_width - 1)
        y = min(int(np.rint(points[index, 1] * zoom)), window.octave_height - 1)
        is_inside = 0 <= x - window.left < window.width and 0 <= y - window.top < window.height
        if points[index, 2] != window.octave or not is_inside:
            continue
        level = levels[min(max(int(np.rint(points[index, 3])), 1), LAYERS)]
        cells = np.zeros((CELLS, _WRAPPED_ORIENTATIONS, CELLS), _F)
        _sum_gradients(level, window, x, y, CELL_SIGMAS * SIGMA * 2.0 ** (points[index, 3] / LAYERS), cells)
        for (cell_y, orientation, cell_x), value in np.ndenumerate(cells):
            descriptors[index, (cell_y * CELLS + cell_x) * ORIENTATIONS + orientation % ORIENTATIONS] += value
        _normalize(descriptors[index])
