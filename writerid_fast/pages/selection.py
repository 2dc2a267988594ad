"""Selections: uint8 masks that are 255 where a page counts. One covers the whole page, at any resolution."""

import math
from collections.abc import Iterable, Sequence

import cv2
import numpy as np

from .layout import Line

_MOST_PIXELS = 1_000_000  # Outlines of lines are no finer than this.


def main_text(lines: list[Line], shape: tuple[int, ...]) -> np.ndarray | None:
    """None if there are no lines."""
    return drawn((line.polygon for line in lines if line.kind == "main"), shape) if lines else None


def drawn(polygons: Iterable[np.ndarray], shape: tuple[int, ...]) -> np.ndarray:
    """Polygons in the pixels of a page of that shape."""
    step = max(1, round(math.sqrt(math.prod(shape) / _MOST_PIXELS)))
    selection = np.zeros([-(-side // step) for side in shape], np.uint8)
    scale = np.divide(selection.shape, shape)[::-1]
    for polygon in polygons:  # One at a time, since those of one call cancel where they overlap.
        cv2.fillPoly(selection, [(polygon * scale).clip(0, selection.shape[::-1]).astype(np.int32)], (255,))
    return selection


def fitted(selection: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """The selection in the pixels of an image of the page."""
    return cv2.resize(selection, shape[::-1], interpolation=cv2.INTER_NEAREST_EXACT)


def bounds(selection: np.ndarray, shape: tuple[int, ...], margin: int = 0) -> tuple[int, int, int, int]:
    """(x, y, width, height) around it, in the pixels of a page of that shape."""
    x, y, width, height = cv2.boundingRect(selection)
    scale, size = np.divide(shape, selection.shape)[::-1], shape[::-1]
    left, top = (np.floor(scale * (x, y)) - margin).clip(0, size).astype(int).tolist()
    right, bottom = (np.ceil(scale * (x + width, y + height)) + margin).clip(0, size).astype(int).tolist()
    return left, top, right - left, bottom - top


def cut(pixels: np.ndarray, box: Sequence[int]) -> np.ndarray:
    """The box begins with x, y, width and height."""
    x, y, width, height = box[:4]
    return pixels[y : y + height, x : x + width].copy()
