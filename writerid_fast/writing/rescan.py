"""Simulates another scan of a part of a page, to show training what differs while the hand stays the same."""

import cv2
import numpy as np

from .. import kernels
from ..pages.errors import NoWritingError
from ..pages.find import Page
from ..pages.polarity import dark_on_light

SCALES = 0.6, 1.6
MOST_DEGREES = 3.0
MOST_STRETCH = 0.04
BLURS = 0.02, 0.1  # Sigma, in stroke spacings.
THRESHOLDS = 90, 185
MOST_NOISE = 12.0
STRIP_HEIGHTS = 12, 60  # In stroke spacings: from about three lines upwards.
_LARGEST_SPACING = 30  # Finer scans lose nothing here, and would only cost time.


def rescanned(page: Page, seeds: tuple[int, ...]) -> Page:
    """A page that reads as a random rescan of some lines of this one."""

    def read() -> np.ndarray:
        binary, random = kernels.binarize(dark_on_light(page.read())), np.random.default_rng(seeds)
        spacing = kernels.stroke_spacing(binary)
        if not spacing.gaps:
            raise NoWritingError("the page is blank or nearly so")
        return rescan(strip(binary, spacing.pixels, random), spacing.pixels, random)

    return Page(f"{page.name}, rescan {seeds}", read)


def rescan(binary: np.ndarray, spacing: float, random: np.random.Generator) -> np.ndarray:
    """A binarised page at another size, skew and weight of stroke. `spacing` is its stroke spacing in pixels."""
    scale = _log_uniform(random, *SCALES) * min(1, _LARGEST_SPACING / spacing)
    size = [max(1, round(side * scale * (1 + random.uniform(-MOST_STRETCH, MOST_STRETCH)))) for side in binary.shape]
    page = cv2.resize(binary, size[::-1], interpolation=cv2.INTER_AREA if scale < 1 else cv2.INTER_LINEAR)
    turn = cv2.getRotationMatrix2D((size[1] / 2, size[0] / 2), random.uniform(-MOST_DEGREES, MOST_DEGREES), 1)
    return wear(cv2.warpAffine(page, turn, size[::-1], borderValue=(255,)), spacing * scale, random)


def wear(page: np.ndarray, spacing: float, random: np.random.Generator) -> np.ndarray:
    """The page blurred, with noise, and binarised at another level, which thins or thickens its strokes."""
    blurred = cv2.GaussianBlur(page, (0, 0), spacing * random.uniform(*BLURS))
    noise = random.standard_normal(page.shape, np.float32) * random.uniform(0, MOST_NOISE)
    return (blurred + noise > random.uniform(*THRESHOLDS)) * np.uint8(255)


def strip(page: np.ndarray, spacing: float, random: np.random.Generator) -> np.ndarray:
    """Some lines of the page, around a row that is drawn by the number of strokes crossing it."""
    height = min(len(page), round(spacing * _log_uniform(random, *STRIP_HEIGHTS)))
    strokes = np.count_nonzero(page[:, 1:] != page[:, :-1], axis=1)
    top = np.clip(random.choice(len(page), p=strokes / strokes.sum()) - height // 2, 0, len(page) - height)
    return page[top : top + height]


def _log_uniform(random: np.random.Generator, least: float, most: float) -> float:
    return least * (most / least) ** random.random()
