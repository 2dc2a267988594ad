"""Takes the skew of the lines and the slant of the strokes out of an image.

Maps are 3 x 3 matrices, for coordinates that count from the image's corner.
"""

from typing import NamedTuple

import cv2
import numpy as np

from .. import kernels
from ..kernels.dense import SIDE, crop_views
from .crossings import outline_points
from .pyramid import halved

_TO_CENTRES = np.array([[1, 0, -0.5], [0, 1, -0.5], [0, 0, 1]])  # OpenCV counts from the first pixel's centre.
_LEAST_BILINEAR_SCALE = 0.5
_SLANT_POINTS, _SLANT_ROUNDS, _SLANT_SPREAD, _MOST_SLANT = 4000, 6, 0.7, 1.2
_OFFSETS = np.arange(SIDE) - (SIDE - 1) / 2


class Tilt(NamedTuple):
    """The lines rise to the right by `skew` degrees. Once they are level, strokes lean right by `slant` of their height."""

    skew: float
    slant: float = 0.0


def tilt_of(ink: np.ndarray, spacing: float, skew: float) -> Tilt:
    """Adds the slant around which most of the outlines' steep parts gather. A writer's slant changes with her haste."""
    [points] = outline_points(ink, _SLANT_POINTS)
    bell = np.exp(-0.5 * (_OFFSETS / min(spacing / 7, 3)) ** 2)
    filters = np.stack([np.outer(bell, bell * _OFFSETS).ravel(), np.outer(bell * _OFFSETS, bell).ravel()])
    gradients = kernels.project(crop_views(ink, points[:, None]).reshape(-1, SIDE**2), filters)
    across, down = moved(gradients, cv2.getRotationMatrix2D((0, 0), -skew, 1)).T
    slants, slant = down / np.copysign(abs(across) + 1e-3, across), 0.0
    for _ in range(_SLANT_ROUNDS):
        weights = abs(across) * np.exp(-0.5 * np.minimum(abs(slants - slant) / _SLANT_SPREAD, 9) ** 2)
        slant = float((weights * slants).sum() / (weights.sum() + 1e-9))
    return Tilt(skew, float(np.clip(slant, -_MOST_SLANT, _MOST_SLANT)))


def moved(points: np.ndarray, matrix: np.ndarray) -> np.ndarray:
    """float32 (n, 2) points under a map."""
    return cv2.transform(np.ascontiguousarray(points, np.float32)[None], matrix[:2])[0]


def corners_of(image: np.ndarray) -> np.ndarray:
    return np.array([(0, 0), (0, 1), (1, 0), (1, 1)]) * image.shape[::-1]


def straightened(
    image: np.ndarray, tilt: Tilt, scale: float, points: np.ndarray, margin: float, paper: int = 255
) -> tuple[np.ndarray, np.ndarray]:
    """The image without its tilt and scaled, as far as `margin` around the points; and the map to it."""
    matrix = np.vstack([cv2.getRotationMatrix2D((0, 0), -tilt.skew, scale), [0, 0, 1]])
    matrix[0] += tilt.slant * matrix[1]
    left, top, width, height = cv2.boundingRect(moved(points, matrix))
    matrix[:2, 2] = round(margin) - left, round(margin) - top
    from_source = matrix
    while scale < _LEAST_BILINEAR_SCALE:
        image, scale, from_source = halved(image), 2 * scale, from_source @ np.diag([2, 2, 1])
    warp = (_TO_CENTRES @ from_source @ np.linalg.inv(_TO_CENTRES))[:2]
    size = width + 2 * round(margin), height + 2 * round(margin)
    return cv2.warpAffine(image, warp, size, borderValue=(paper,)), matrix
