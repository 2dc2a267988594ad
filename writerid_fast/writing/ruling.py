"""Follows ruled lines into the words. The network sees them between the words, but cannot part them from the strokes."""

import math

import cv2
import numpy as np

from .contrast import BLOCK, SPACING, Contrast, spread, square
from .handwriting import Handwriting

_LEAST_MARK = 110
_MOST_DEGREES, _DEGREES_A_STEP, _DEGREES_APART = 7, 0.2, 0.5
_LEAST_LENGTH, _LEAST_SHARE, _LEAST_LINES = 15 * SPACING, 0.3, 2
_UNBROKEN_SHARE = 0.88
_BAND, _THICKEST = 0.4, 0.25  # in stroke spacings


def erase_ruling(ink: np.ndarray, spacing: float, contrast: Contrast, handwriting: Handwriting) -> np.ndarray:
    """Along the straight lines among the marks that were left out, ink goes unless a stroke crosses there."""
    near = cv2.dilate(handwriting.blocks.view(np.uint8), square(5))
    left_out = cv2.compare(cv2.subtract(contrast.marks, handwriting.mask), _LEAST_MARK, cv2.CMP_GT)  # type: ignore[call-overload]
    left_out &= spread(near, BLOCK, left_out.shape)
    width, height = (BLOCK * side for side in cv2.boundingRect(near)[2:])
    thickest, turn = (round(_THICKEST * spacing) + 1) | 1, None
    for normal, length, across in (90, width, (thickest, 1)), (0, height, (1, thickest)):
        lines = _lines(left_out, normal - handwriting.skew, _MOST_DEGREES, _LEAST_SHARE * length)
        if len(lines) >= _LEAST_LINES:
            turn = math.degrees(lines[0, 1]) - normal
        elif turn is None:  # Otherwise the paper is ruled, and may be squared.
            continue
        # A line that runs through words is hardly left out at all, but no row of letters is so unbroken.
        marks = cv2.dilate((contrast.marks > _LEAST_MARK).view(np.uint8), np.ones(np.minimum(across, 2), np.uint8))
        lines = np.concatenate([lines, _lines(marks, normal + turn, _DEGREES_APART, _UNBROKEN_SHARE * length)])
        band = _drawn(lines, marks.shape, ink.shape, round(_BAND * spacing))
        cv2.copyTo(cv2.morphologyEx(ink, cv2.MORPH_CLOSE, np.ones(across, np.uint8)), band, ink)
    return ink


def _lines(marks: np.ndarray, normal: float, leeway: float, least_length: float) -> np.ndarray:
    """Distance and angle of each that is parallel to the strongest, among those whose normal has about these degrees."""
    first, last, step = np.radians([normal - leeway, normal + leeway, _DEGREES_A_STEP])
    found = cv2.HoughLines(marks, 1, step, round(max(least_length, _LEAST_LENGTH)), min_theta=first, max_theta=last)
    lines = np.empty((0, 2)) if found is None else found.reshape(-1, 2)
    return lines[abs(lines[:, 1] - lines[:1, 1]) < math.radians(_DEGREES_APART)]


def _drawn(lines: np.ndarray, source: tuple[int, ...], shape: tuple[int, ...], width: int) -> np.ndarray:
    band, scale = np.zeros(shape, np.uint8), np.divide(shape, source)[::-1]
    for distance, angle in lines:
        normal = np.array([math.cos(angle), math.sin(angle)])
        ends = (distance * normal + np.outer([-1, 1], normal[::-1] * (-1, 1)) * sum(source) + 0.5) * scale - 0.5
        start, end = np.rint(ends).astype(int).tolist()
        cv2.line(band, start, end, (1,), max(1, width))
    return band
