"""Tell light ink on a dark ground, as on microfilm, from dark ink on a light one."""

import math

import numpy as np

_SAMPLES = 256 * 256
_BLOCK = 12
_MIN_CONTRAST = 12.0  # Standard deviation in grey levels; below it a block is bare paper or scanner bed.
_CLEAR_VOTE = 0.5


def dark_on_light(page: np.ndarray) -> np.ndarray:
    """The page, inverted if its ink is lighter than its ground."""
    step = max(1, math.isqrt(page.size // _SAMPLES))
    sample = page[::step, ::step]
    vote = _light_ink_vote(sample)
    # A cloth behind the page also votes for light ink, so a narrow vote needs the page to be mostly dark as well.
    is_negative = vote > _CLEAR_VOTE or (vote > 0 and np.median(sample) < sample.mean())
    return 255 - page if is_negative else page


def _light_ink_vote(sample: np.ndarray) -> float:
    """The mean skewness of the written blocks, each clipped to ±1.

    Ink covers the lesser part of a block, so it lies in the long tail of the block's grey levels. The page's
    brightness alone would not do: a dark scanner bed can outweigh the paper.
    """
    rows, columns = sample.shape[0] // _BLOCK, sample.shape[1] // _BLOCK
    blocks = sample[: rows * _BLOCK, : columns * _BLOCK].reshape(rows, _BLOCK, columns, _BLOCK).swapaxes(1, 2)
    levels = blocks.astype(np.float32, order="C").reshape(-1, _BLOCK**2)
    levels -= levels.mean(axis=1, keepdims=True)
    squares = levels * levels
    variance, third_moment = squares.mean(axis=1), (squares * levels).mean(axis=1)
    written = variance > _MIN_CONTRAST**2
    if not written.any():
        return 0.0
    return float(np.clip(third_moment[written] / variance[written] ** 1.5, -1, 1).mean())
