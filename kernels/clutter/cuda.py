"""Launches clutter.cu. Nothing comes back to the host."""

from pathlib import Path

import numpy as np

from ..runtime import cuda
from ..runtime.arrays import Array, namespace
from .constants import CELL

_SOURCE = Path(__file__).with_name("clutter.cu")
_TILE_CELLS, _THREADS = 32, 256


def clear_dark_areas(grey: Array, paper: Array) -> None:
    height, width = grey.shape
    tiles = cuda.blocks_for(height, _TILE_CELLS * CELL) * cuda.blocks_for(width, _TILE_CELLS * CELL)
    cuda.launch(_SOURCE, "clear_dark_areas", tiles, _THREADS, (grey, np.int32(height), np.int32(width), paper))


def erase_ruling(binary: Array, thickness: int, stride: int) -> Array:
    xp = namespace(binary)
    marks, page = xp.empty_like(binary), xp.empty_like(binary)
    blocks, shape = cuda.blocks_for(binary.size, _THREADS), tuple(map(np.int32, binary.shape))
    cuda.launch(_SOURCE, "mark_thin_ink", blocks, _THREADS, (binary, *shape, np.int32(thickness), marks))
    cuda.launch(_SOURCE, "erase_lines", blocks, _THREADS, (binary, marks, *shape, np.int32(stride), page))
    return page
