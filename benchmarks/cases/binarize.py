"""Binarising a grey page beside OpenCV's filters."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import cv2
import numpy as np

from writerid_fast import kernels
from writerid_fast.kernels.runtime.arrays import to_host

from ..harness import Case, Contender, judged, put
from ._pages import grey_pages

FOLDERS = ("scans", "train-grey", "test-whole")


def binarize_in_opencv(grey: np.ndarray) -> np.ndarray:
    paper = cv2.blur(cv2.dilate(cv2.GaussianBlur(grey, (0, 0), 2), np.ones((41, 41), np.uint8)), (41, 41))
    flat = cv2.divide(grey, paper, scale=255)
    otsu, _ = cv2.threshold(flat, 0, 255, cv2.THRESH_OTSU)
    return cv2.threshold(flat, min(otsu, 215), 255, cv2.THRESH_BINARY)[1]


def ours(grey: np.ndarray, device: str) -> Callable[[], Any]:
    return partial(kernels.binarize, put(grey, device))


def opencv(grey: np.ndarray, device: str) -> Callable[[], Any]:
    return partial(binarize_in_opencv, grey)


def agreement(grey: np.ndarray, page: Any) -> str:
    share = np.mean(to_host(page) == binarize_in_opencv(grey))
    return judged(f"{share:.2%} as OpenCV's", share >= 0.999)


def cases(device: str) -> Iterator[Case]:
    for folder in FOLDERS:
        inputs = partial(lambda folder: grey_pages(folder, 1)[0], folder)
        yield Case(f"a page of {folder}", inputs, ours, agreement, Contender("OpenCV on the CPU", opencv))
