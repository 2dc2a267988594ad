"""The steps of scale_space.py on a GPU, where a window is a band across the page and nothing waits for the host."""

from collections.abc import Callable
from pathlib import Path

import numpy as np

from ..runtime import cuda
from ..runtime.arrays import Array, namespace
from .constants import BLUR_RADII, BLUR_SIGMAS, FIRST_OCTAVE
from .scale_space import Window

BAND_PIXELS = 2**25
_SOURCE = Path(__file__).with_name("levels.cu")
_THREADS, _FETCH_ROWS, _BLUR_ROWS = 128, 16, 32


def for_each(count: int, work: Callable[[int, int], None]) -> None:
    work(0, count)


def window_shape(octave_shape: tuple[int, int]) -> tuple[int, int]:
    return BAND_PIXELS // octave_shape[1], octave_shape[1]


def allocate(like: Array, size: int) -> Array:
    return namespace(like).empty(size, np.float32)


def single_shade(source: Array, window: Window) -> None:
    """Finding out would cost more than it could save."""


def fetch(source: Array, window: Window, levels: Array, level: int) -> None:
    name = "enlarge" if window.octave == FIRST_OCTAVE else "copy_mirrored"
    _, rows, pitch = levels.shape
    grid = cuda.blocks_for(pitch, _THREADS), cuda.blocks_for(rows, _FETCH_ROWS)
    sizes = (*source.shape, window.top - window.halo, window.left - window.halo, rows, pitch)
    cuda.launch(_SOURCE, name, grid, _THREADS, (source, levels[level], *map(np.int32, sizes)))


def blur(levels: Array, source: int, level: int, spoilt: int, width: int) -> None:
    _, rows, pitch = levels.shape
    radius = BLUR_RADII[level]
    block_width = _THREADS - 8 * cuda.blocks_for(radius, 4)
    grid = cuda.blocks_for(width - spoilt, block_width), cuda.blocks_for(rows - 2 * spoilt, _BLUR_ROWS)
    sizes = map(np.int32, (source, level, rows, pitch, spoilt))
    cuda.launch(_SOURCE, f"blur<{radius}>", grid, _THREADS, (levels, *sizes, np.float32(BLUR_SIGMAS[level])))
