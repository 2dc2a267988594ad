"""A grey page at halving sizes, from which any smaller size comes quickly and without aliasing."""

import math
from collections.abc import Sequence

import cv2
import numpy as np

from ..kernels.dense import SIDE

_SAMPLED_ROWS = 64
_MOST_GRAIN = 0.8  # Strokes give 0.3 to 0.6, noise 1, and dithering more.
_MOST_SMOOTHINGS = 3
_JPEG_BLOCK, _MOST_RINGING, _MOST_FAR_RINGING, _MOST_GREY_SHARE = 8, 64, 4, 0.03


class Pyramid:
    """Levels are made when first needed. Coordinates on a level are the page's times the ratio of the sides."""

    def __init__(self, page: np.ndarray) -> None:
        self.shape = page.shape
        self._levels = [page]

    def level(self, number: int) -> np.ndarray:
        while len(self._levels) <= number:
            self._levels.append(halved(self._levels[-1]))
        return self._levels[number]

    def scaled(self, scale: float) -> np.ndarray:
        """The page at `scale` times its size."""
        finer = self.level(max(0, math.floor(-math.log2(scale))))
        return resized(finer, tuple(max(1, round(side * scale)) for side in self.shape))


def halved(image: np.ndarray) -> np.ndarray:
    """An odd side is first stretched by its last pixel, since OpenCV's exact halving is ten times as fast."""
    rows, columns = (side % 2 for side in image.shape)
    if rows or columns:
        image = cv2.copyMakeBorder(image, 0, rows, 0, columns, cv2.BORDER_REPLICATE)
    return cv2.resize(image, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)


def resized(image: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """Bilinearly, which suits any enlargement, and reductions down to a half."""
    return image if image.shape == shape else stretched(image, np.divide(shape, image.shape)[::-1], shape)


def stretched(image: np.ndarray, factors: Sequence[float] | np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """By factors across and down, and then cut to `shape`. OpenCV warps twice as fast as it resizes."""
    across, down = factors
    matrix = np.array([[across, 0, (across - 1) / 2], [0, down, (down - 1) / 2]])
    return cv2.warpAffine(image, matrix, shape[::-1], borderMode=cv2.BORDER_REPLICATE)


def stacked(images: Sequence[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
    """The images one above the other on white, a view apart, and float32 (x, y) of each one's corner."""
    *tops, height = np.cumsum([0, *(len(image) + SIDE for image in images)])
    atlas = np.full((height, max(image.shape[1] for image in images)), 255, np.uint8)
    for top, image in zip(tops, images, strict=True):
        atlas[top : top + len(image), : image.shape[1]] = image
    return atlas, np.array([(0, top) for top in tops], np.float32)


def without_ringing(page: np.ndarray) -> np.ndarray:
    """Makes a black-and-white page that was saved as JPEG what it was. Any grey away from the ink shows it is none."""
    rows = page[:: max(1, len(page) // _SAMPLED_ROWS)]
    black, grey, _ = np.add.reduceat(np.bincount(rows.ravel(), minlength=256), [0, _MOST_RINGING, 256 - _MOST_RINGING])
    if grey >= _MOST_GREY_SHARE * black:
        return page
    binary = cv2.threshold(page, 127, 255, cv2.THRESH_BINARY)[1]
    far_from_ink = cv2.erode(binary, np.ones((2 * _JPEG_BLOCK - 1,) * 2, np.uint8))
    return binary if cv2.norm(page, binary, cv2.NORM_INF, far_from_ink) <= _MOST_FAR_RINGING else page


def without_grain(page: np.ndarray) -> np.ndarray:
    """Smooths a dithered or very noisy page until neighbouring pixels are more alike than those two apart."""
    for _ in range(_MOST_SMOOTHINGS):
        rows = page[:: max(1, len(page) // _SAMPLED_ROWS)]
        if rows.shape[1] < 3:
            break
        near, far = (cv2.norm(rows[:, step:], rows[:, :-step], cv2.NORM_L2SQR) for step in (1, 2))
        if near <= _MOST_GRAIN * far:
            break
        page = cv2.GaussianBlur(page, (0, 0), 1.0)
    return page
