"""Draws an equal random quota of keypoints from each training page."""

import logging
import math
from contextlib import closing
from typing import NamedTuple

import numpy as np

from ..kernels.runtime.arrays import Array
from ..kernels.runtime.devices import Device
from ..pages import Page
from ..pages.writing import PATCH_SIZE, find_writing
from ..progress import Progress
from ..recipes import Contours
from ..streaming import map_pages

logger = logging.getLogger(__name__)

SIFT_LENGTH = 128


class Sample(NamedTuple):
    """A patch and a SIFT descriptor for each drawn keypoint, on the device, and the pages that gave any."""

    patches: Array
    descriptors: Array
    pages: list[Page]


def sample_pages(
    pages: list[Page], total: int, seed: int, device: Device, progress: Progress, contours: Contours | None = None
) -> Sample:
    """About `total` keypoints, or fewer where pages fall short of their quota. Unusable pages are named and skipped."""
    quota = math.ceil(total / len(pages))

    def draw(page: Array) -> tuple[Array, Array]:
        writing = find_writing(page, contours)
        rows = random_rows(np.arange(len(writing.points)), quota, seed, len(writing.points))
        return writing.patches(rows), writing.sift(rows)

    patches = device.xp.empty((quota * len(pages), PATCH_SIZE, PATCH_SIZE), np.uint8)
    descriptors = device.xp.empty((len(patches), SIFT_LENGTH), np.float32)
    usable, filled = [], 0
    with closing(map_pages(draw, pages, device)) as outcomes:
        for done, (page, outcome) in enumerate(zip(pages, outcomes, strict=True), start=1):
            if outcome.error is None:
                rows = slice(filled, filled + len(outcome.value[0]))
                patches[rows], descriptors[rows] = outcome.value
                if device.is_cuda:  # The page's stream reuses its memory as soon as the outcome is dropped.
                    device.xp.cuda.get_current_stream().synchronize()
                usable.append(page)
                filled = rows.stop
            else:
                logger.warning("Skipped %s", outcome.error, extra={"page_error": outcome.error})
            progress("Sampling patches", done, len(pages))
    return Sample(patches[:filled], descriptors[:filled], usable)


def random_rows(array: Array, count: int, *seeds: int) -> Array:
    """`count` distinct rows in their original order, or all of them if there are no more."""
    if len(array) <= count:
        return array
    return array[np.sort(np.random.default_rng(seeds).choice(len(array), count, replace=False))]
