"""R-SIFT keypoints beside OpenCV's detector on the same cores, which cannot leave out the other sign."""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any

import cv2
import numpy as np
from scipy.spatial import KDTree

from writerid_fast.kernels.binarize import binarize
from writerid_fast.kernels.runtime import threads
from writerid_fast.kernels.runtime.arrays import to_host
from writerid_fast.kernels.sift import keypoints

from ..harness import Case, Contender, judged, put
from ._pages import grey_pages

SETS = [("scans", 16, True), ("scans", 4, False), ("train", 32, True)]
"""Folder, pages and whether they are binarised."""
TIMES_OPENCV = 4
GPU_MILLISECONDS_A_SCAN = 4
LEAST_AGREEMENT = 0.95


def pages(folder: str, count: int, binarised: bool) -> list[np.ndarray]:
    return [binarize(page) if binarised else page for page in grey_pages(folder, count)]


def ours(pages: list[np.ndarray], device: str) -> Callable[[], Any]:
    resident = [put(page, device) for page in pages]
    return lambda: [keypoints(page) for page in resident]


def opencv(pages: list[np.ndarray], device: str) -> Callable[[], Any]:
    """A page on each core, since OpenCV's own threads leave cores idle. Choosing the sign is not timed."""

    def detect() -> list[Any]:
        cv2.setNumThreads(max(threads.count() // len(pages), 1))
        with ThreadPoolExecutor(threads.count()) as pool:
            return list(pool.map(lambda page: cv2.SIFT.create().detect(page), pages))

    return detect


def dark_points(page: np.ndarray) -> np.ndarray:
    """The distinct places of OpenCV's keypoints at which its difference of Gaussians is positive."""
    found = cv2.SIFT.create().detect(page)
    places = np.array([point.pt for point in found]).reshape(-1, 2)
    packed = np.array([point.octave for point in found], np.int64)
    octaves, layers = packed.astype(np.int8), packed >> 8 & 255
    is_dark = np.zeros(len(found), bool)
    level = cv2.GaussianBlur(cv2.resize(page.astype(np.float32), None, fx=2, fy=2), (0, 0), np.sqrt(1.6**2 - 1))
    for octave in range(-1, octaves.max(initial=-1) + 1):
        for layer in range(4):
            blurrier = cv2.GaussianBlur(level, (0, 0), 1.6 * 2 ** (layer / 3) * np.sqrt(2 ** (2 / 3) - 1))
            here = (octaves == octave) & (layers == layer)
            x, y = np.rint(places[here] / 2.0**octave).astype(int).T
            is_dark[here] = blurrier[y, x] > level[y, x]
            level = blurrier if layer < 3 else level[::2, ::2]
    return np.unique(places[is_dark], axis=0)


def share_within_a_pixel(points: np.ndarray, others: np.ndarray) -> float:
    return float(np.mean(KDTree(others).query(points)[0] <= 1)) if len(points) else 1.0


def agreement(pages: list[np.ndarray], result: list[Any]) -> str:
    if isinstance(result[0], tuple):
        return "both signs"
    with ThreadPoolExecutor(threads.count()) as pool:
        pairs = list(zip((to_host(points)[:, :2] for points in result), pool.map(dark_points, pages), strict=True))
    theirs = min(share_within_a_pixel(expected, found) for found, expected in pairs)
    mine = min(share_within_a_pixel(found, expected) for found, expected in pairs)
    words = f"worst page: {theirs:.1%} of OpenCV's found, {mine:.1%} of ours are its"
    return judged(words, min(theirs, mine) >= LEAST_AGREEMENT)


def cases(device: str) -> Iterator[Case]:
    for index, (folder, count, binarised) in enumerate(SETS):
        target = TIMES_OPENCV / (2 if index else 1) if device == "cpu" else None
        note = f" (target {GPU_MILLISECONDS_A_SCAN} ms each)" if device == "cuda" and not index else ""
        yield Case(
            shape=f"{count} {'binarised' if binarised else 'grey'} pages of {folder}{note}",
            inputs=partial(pages, folder, count, binarised),
            ours=ours,
            reference=Contender("OpenCV on the CPU", opencv, target, warm_up=False),
            agreement=agreement,
            items=(count, "pages"),
        )
