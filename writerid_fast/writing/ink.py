"""Ink by local contrast: a pixel counts if it reaches a share of the darkness of the stroke that it belongs to."""

from typing import NamedTuple

import cv2
import numpy as np

from .contrast import Contrast, pooled, spread, square
from .handwriting import Handwriting
from .pyramid import resized, stretched
from .ruling import erase_ruling

_BLUR, _MOST_BLUR = 0.047, 0.8  # in stroke spacings, and in pixels
# The threshold takes these shares of the nearby strokes' darkness, and of that of the page's usual stroke.
_OF_NEARBY, _OF_USUAL = 0.31, 0.05
# It rises again around marks fainter than this mix of the usual stroke and the ground's noise, such as show-through.
_FAINT_OF_USUAL, _FAINT_OF_NOISE, _FAINT_RISE = 0.3, 1.5, 2.0
_RULING_SPACINGS, _RULING_DARKNESS = 8, 0.8  # Its least length, and its most darkness as a share of the usual stroke's.
_EDGE_STEEPNESS = 6
_DARKEST = 0.85  # This quantile of the strokes is taken for writing, and what is half as dark for show-through.
_SAMPLED = np.s_[::3, ::3]
_BLOCKS_AROUND = 11


class _Levels(NamedTuple):
    """The darkness of a usual stroke, of the bare ground near the writing, and of that ground's peaks."""

    stroke: float
    ground: float
    noise: float


def handwritten_ink(grey: np.ndarray, spacing: float, contrast: Contrast, handwriting: Handwriting) -> np.ndarray:
    """uint8 of the shape of `grey`, whose strokes stand `spacing` apart: 0 on ink, and rising to 255 across its edge."""
    smooth = cv2.GaussianBlur(grey, (3, 3), min(_BLUR * spacing, _MOST_BLUR))
    darkness = cv2.subtract(resized(contrast.paper, grey.shape), smooth, smooth)
    mask, cell = resized(handwriting.mask, grey.shape), max(2, round(spacing / 4))
    peaks = pooled(darkness, cell)
    nearby = cv2.dilate(peaks, square(3))
    strokes = cv2.blur(nearby, (3, 3))
    grids = darkness[::cell, ::cell], peaks, nearby, strokes, mask[::cell, ::cell]
    levels = _levels(handwriting, *(grid[_SAMPLED] for grid in grids))
    _fade_ruling(darkness, spacing, levels)
    thresholds = spread(cv2.LUT(strokes, _thresholds(levels)), cell, grey.shape)
    ink = cv2.divide(darkness, thresholds, darkness, scale=64)
    cv2.addWeighted(ink, _EDGE_STEEPNESS, ink, 0, 127.4 - 64 * _EDGE_STEEPNESS, ink)
    return erase_ruling(cv2.bitwise_not(cv2.min(ink, mask, ink), ink), spacing, contrast, handwriting)


def _levels(
    handwriting: Handwriting,
    darkness: np.ndarray,
    peaks: np.ndarray,
    nearby: np.ndarray,
    strokes: np.ndarray,
    mask: np.ndarray,
) -> _Levels:
    inside, around = (
        cv2.resize(some, peaks.shape[::-1], interpolation=cv2.INTER_NEAREST) > 0
        for some in (
            handwriting.sure.view(np.uint8),
            cv2.dilate(handwriting.blocks.view(np.uint8), square(_BLOCKS_AROUND)),
        )
    )
    written = strokes[inside & (mask > 128)]
    stroke = _quantile(written[written >= _quantile(written, _DARKEST) / 2], 0.75)
    bare = around & (nearby < stroke / 2)
    return _Levels(stroke, _quantile(darkness[bare], 0.5), _quantile(peaks[bare], 0.9))


def _fade_ruling(darkness: np.ndarray, spacing: float, levels: _Levels) -> None:
    """Takes out long level lines that are fainter than the ink. One as dark as the ink may be a script's headline."""
    step = max(1, round(spacing / 2))
    runs = np.ascontiguousarray(cv2.erode(darkness, np.ones((1, step), np.uint8), anchor=(0, 0))[:, ::step])
    length = np.ones((1, 2 * _RULING_SPACINGS + 1), np.uint8)
    lines = cv2.dilate(cv2.erode(cv2.dilate(runs, np.ones((3, 1), np.uint8)), length), length)
    lines *= (lines <= int(_RULING_DARKNESS * levels.stroke)) & (lines > levels.noise)
    if len(rows := np.flatnonzero(lines.any(axis=1))):
        lines = np.minimum(lines[rows], cv2.dilate(runs, square(3))[rows])
        darkness[rows] = cv2.subtract(darkness[rows], stretched(lines, (step, 1), (len(rows), darkness.shape[1])))


def _thresholds(levels: _Levels) -> np.ndarray:
    """One for each darkness that the nearby strokes may have."""
    (stroke, ground, noise), nearby = levels, np.arange(256.0)
    faint = min(_FAINT_OF_USUAL * stroke + _FAINT_OF_NOISE * noise, stroke)
    thresholds = ground + _OF_NEARBY * (nearby - ground) + _OF_USUAL * (stroke - ground)
    return (thresholds + _FAINT_RISE * np.maximum(0, faint - nearby)).round().clip(1, 255).astype(np.uint8)


def _quantile(levels: np.ndarray, share: float) -> int:
    """0 if there are none."""
    return int(np.searchsorted(np.bincount(levels).cumsum(), share * len(levels)))
