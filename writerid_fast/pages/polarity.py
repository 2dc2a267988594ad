"""Tell light ink on a dark ground, as on microfilm, from dark ink on a light one."""

import math

import numpy as np

_SAMPLES = 256 * 256
_BLOCK = 12
_MIN_CONTRAST = 6.0  # Standard deviation in grey levels; below it a block is bare paper or scanner bed.


def dark_on_light(page: np.ndarray) -> np.ndarray:
    """The page, inverted if its ink is lighter than its ground."""
    return 255 - page if _light_ink_votes(page) > 0 else page


def _light_ink_votes(page: np.ndarray) -> float:
    """Ink covers the lesser part of a written block, so it lies in the long tail of the block's grey levels.

    Each block votes with its skewness. The page's mean would not do: a dark scanner bed can outweigh the paper.
    """
    step = max(1, math.isqrt(page.size // _SAMPLES))
    sample = page[::step, ::step]
    rows, columns = sample.shape[0] // _BLOCK, sample.shape[1] // _BLOCK
    blocks = sample[: rows * _BLOCK, : columns * _BLOCK].reshape(rows, _BLOCK, columns, _BLOCK).swapaxes(1, 2)
    levels = blocks.astype(np.float32, order="C").reshape(-1, _BLOCK**2)
    levels -= levels.mean(axis=1, keepdims=True)
    squares = levels * levels
    variance, third_moment = squares.mean(axis=1), (squares * levels).mean(axis=1)
    written = variance > _MIN_CONTRAST**2
    return float(np.clip(third_moment[written] / variance[written] ** 1.5, -1, 1).sum())
