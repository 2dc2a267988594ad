"""Draws an equal random quota of keypoints from each training page."""

import math
from collections.abc import Callable, Generator
from contextlib import closing
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from ..kernels.runtime.arrays import Array
from ..kernels.runtime.devices import Device
from ..pages import Page
from ..progress import Progress
from ..recipes import RECIPES, Recipe
from ..storage.checkpoint import UNSAVED, Stage
from ..streaming import Outcome
from ..streaming.resuming import report_skipped, resumed
from ..writing import PATCH_SIZE, Writing, map_writing

SIFT_LENGTH = 128

MapWriting = Callable[[Callable[[Writing], Any], list[Page]], Generator[Outcome, None, None]]
"""`map_writing` for one recipe and device. A caller that has a finder, or keeps what is cut, gives its own."""


class Sample(NamedTuple):
    """A patch and a SIFT descriptor for each drawn keypoint, on the device, page after page.

    `pages` are those that gave any, and `counts` how many each gave.
    """

    patches: Array
    descriptors: Array
    pages: list[Page]
    counts: list[int]


def sample_pages(
    pages: list[Page],
    total: int,
    seed: int,
    device: Device,
    progress: Progress,
    recipe: Recipe = RECIPES["paper"],
    stage: Stage = UNSAVED,
    on_writing: MapWriting | None = None,
) -> Sample:
    """About `total` keypoints, or fewer where pages fall short of their quota. Unusable pages are named and skipped."""
    quota = math.ceil(total / len(pages))
    on_writing = on_writing or partial(map_writing, recipe=recipe, device=device)

    def draw(writing: Writing) -> dict[str, Array]:
        rows = random_rows(np.arange(len(writing.points)), quota, seed, len(writing.points))
        return {"patches": writing.patches(rows), "sift": writing.sift(rows)}

    patches = device.xp.empty((quota * len(pages), PATCH_SIZE, PATCH_SIZE), np.uint8)
    descriptors = device.xp.empty((len(patches), SIFT_LENGTH), np.float32)
    usable, counts, filled = [], [], 0
    with closing(resumed(partial(on_writing, draw), pages, stage)) as outcomes:
        for done, (page, outcome) in enumerate(zip(pages, outcomes, strict=True), start=1):
            if outcome.error is None:
                counts.append(len(outcome.value["patches"]))
                rows = slice(filled, filled + counts[-1])
                patches[rows], descriptors[rows] = (device.put(outcome.value[name]) for name in ("patches", "sift"))
                if device.is_cuda:  # The page's stream reuses its memory as soon as the outcome is dropped.
                    device.xp.cuda.get_current_stream().synchronize()
                usable.append(page)
                filled = rows.stop
            else:
                report_skipped(outcome.error)
            progress("Sampling patches", done, len(pages))
    return Sample(patches[:filled], descriptors[:filled], usable, counts)


def random_rows(array: Array, count: int, *seeds: int) -> Array:
    """`count` distinct rows in their original order, or all of them if there are no more."""
    if len(array) <= count:
        return array
    return array[np.sort(np.random.default_rng(seeds).choice(len(array), count, replace=False))]
