"""Binarising with OpenCV's filters, which are vectorised and release the GIL."""

import cv2
import numpy as np

from ..clutter import clear_dark_areas
from .constants import DARKEST_PAPER, FAINTEST_THRESHOLD, PAPER_WINDOW, SMOOTHING_SIGMA


def binarize(grey: np.ndarray, without_dark_areas: bool) -> np.ndarray:
    window = (PAPER_WINDOW, PAPER_WINDOW)
    smooth = cv2.GaussianBlur(grey, (0, 0), SMOOTHING_SIGMA)
    brightest = cv2.dilate(smooth, np.ones(window, np.uint8))
    paper = cv2.blur(brightest, window, dst=smooth)
    if without_dark_areas:
        clear_dark_areas(grey, paper)
    darkness = cv2.subtract(paper, grey, dst=brightest)
    paper = cv2.max(paper, np.full_like(paper, DARKEST_PAPER), dst=paper)
    cv2.divide(darkness, paper, dst=darkness, scale=255)
    otsu, page = cv2.threshold(darkness, 0, 255, cv2.THRESH_BINARY_INV | cv2.THRESH_OTSU, dst=paper)
    if otsu < FAINTEST_THRESHOLD:
        cv2.threshold(darkness, FAINTEST_THRESHOLD, 255, cv2.THRESH_BINARY_INV, dst=page)
    return page
