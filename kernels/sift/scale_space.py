"""Walks the Gaussian scale space of a page, octave by octave and window by window, for either back end.

Only the first level of an octave exists in full. A window carries a halo wide enough for all its blurs, mirrored at
the page's edge once: a symmetric blur keeps the mirror image, so no later step needs to know about edges.
"""

import math
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from ..runtime.arrays import Array, namespace
from ..runtime.memory import at_size_that_fits
from .constants import BLUR_RADII, BORDER, FIRST_OCTAVE, LAYERS

PITCH_MULTIPLE = 32


class Window(NamedTuple):
    """A rectangle of an octave. Its pixel (left, top) is `levels[:, halo, halo]`."""

    octave: int
    octave_height: int
    octave_width: int
    top: int
    left: int
    height: int
    width: int
    halo: int


Visit = Callable[[Window, Array], None]


def octave_shapes(page_shape: tuple[int, ...]) -> Iterator[tuple[int, int]]:
    """The sizes of the octaves that have pixels inside the border."""
    height, width = 2 * page_shape[0], 2 * page_shape[1]
    while min(height, width) > 2 * BORDER:
        yield height, width
        height, width = height // 2, width // 2


def visit_windows(page: Array, steps: Any, n_levels: int, reach: int, visit: Visit) -> None:
    """Calls `visit(window, levels)`, perhaps from several threads, on every window that is not of one shade.

    The levels are right up to `reach` pixels around the window, and last only for the call. `steps` is the
    module `cpu_levels` or `cuda_levels`.
    """
    source = page
    for octave, shape in enumerate(octave_shapes(page.shape), FIRST_OCTAVE):
        rows, columns = steps.window_shape(shape)
        walk = partial(_visit_octave, source, octave, shape, steps, n_levels, reach, visit, columns)
        source, _ = at_size_that_fits(walk, min(rows, shape[0]))


def both_signs(visit: Visit) -> Visit:
    """Visits each window and then its negative, whose maxima are the window's minima."""

    def visit_twice(window: Window, levels: Array) -> None:
        visit(window, levels)
        visit(window, namespace(levels).negative(levels, out=levels))

    return visit_twice


def _visit_octave(
    source: Array,
    octave: int,
    shape: tuple[int, int],
    steps: Any,
    n_levels: int,
    reach: int,
    visit: Visit,
    most_columns: int,
    most_rows: int,
) -> Array:
    """Returns the first level of the next octave."""
    xp = namespace(source)
    blurs = range(0 if octave == FIRST_OCTAVE else 1, n_levels)
    halo = _round_up(reach + sum(BLUR_RADII[level] for level in blurs), 2)
    windows = list(_windows(octave, shape, (most_rows, most_columns), halo))
    following = xp.empty((shape[0] // 2, shape[1] // 2), np.float32)

    def work(start: int, stop: int) -> None:
        storage = steps.allocate(source, math.prod(_padded_shape(windows[0])) * n_levels)
        for window in windows[start:stop]:
            top, left, height, width = (size // 2 for size in (window.top, window.left, window.height, window.width))
            halved = following[top : top + height, left : left + width]
            if (shade := steps.single_shade(source, window)) is not None:
                halved[...] = shade
                continue
            rows, pitch = _padded_shape(window)
            levels = storage[: n_levels * rows * pitch].reshape(n_levels, rows, pitch)
            # The enlarged page is not yet a level: it borrows the last one's place, which is "level -1".
            steps.fetch(source, window, levels, (blurs[0] - 1) % n_levels)
            for level in blurs:
                spoilt = halo - reach - sum(BLUR_RADII[level + 1 : n_levels])
                steps.blur(levels, (level - 1) % n_levels, level, spoilt, window.width + 2 * halo)
            halved[...] = levels[LAYERS, halo : halo + 2 * height : 2, halo : halo + 2 * width : 2]
            visit(window, levels)

    steps.for_each(len(windows), work)
    return following


def _windows(octave: int, shape: tuple[int, int], largest: tuple[int, int], halo: int) -> Iterator[Window]:
    """Nearly equal windows that start on even pixels."""
    height, width = (_round_up(-(-side // -(-side // most)), 2) for side, most in zip(shape, largest, strict=True))
    for top in range(0, shape[0], height):
        for left in range(0, shape[1], width):
            yield Window(octave, *shape, top, left, min(height, shape[0] - top), min(width, shape[1] - left), halo)


def _padded_shape(window: Window) -> tuple[int, int]:
    return window.height + 2 * window.halo, _round_up(window.width + 2 * window.halo, PITCH_MULTIPLE)


def _round_up(size: int, multiple: int) -> int:
    return -(-size // multiple) * multiple
