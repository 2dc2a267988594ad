"""Measures how much of a model's vectors is chance. The two halves of a page share a hand, so no labels are needed."""

import logging
from collections.abc import Iterator, Sequence
from contextlib import closing, suppress
from dataclasses import replace
from typing import TYPE_CHECKING

import cv2
import numpy as np

from .. import kernels
from ..pages import NoWritingError, Page, PageError
from ..pages.selection import fitted
from ..progress import Progress, silent
from ..ranking.same_hand import Calibration, baseline_of
from ..writing.amount import strokes_in

if TYPE_CHECKING:
    from .model import Model

logger = logging.getLogger(__name__)
MOST_PAGES = 64


def measure_chance(
    model: "Model", pages: Sequence[Page], baseline: float | None, progress: Progress = silent
) -> np.ndarray:
    """For `with_chance`. It is empty if the pages are too small to halve."""
    try:
        found = calibrate(model, pages, baseline, progress)
    except NoWritingError as error:  # Hours of training may lie behind this step.
        logger.warning("The model is not calibrated: %s", error.cause)
        return np.empty(0)
    return np.array([found.noise, found.baseline])


def with_chance(model: "Model", chance: np.ndarray) -> "Model":
    """A copy that holds its calibration."""
    return model.of(replace(model.contents, chance=tuple(chance.tolist()) or None), model.device, model.threads)


def calibrate(
    model: "Model", pages: Sequence[Page], baseline: float | None = 0.0, progress: Progress = silent
) -> Calibration:
    """On some of the pages. A `baseline` of None is measured too, which takes pages by several hands."""
    chosen, found = pages[:: -(-len(pages) // MOST_PAGES)], []
    with closing(model.outcomes((half for page in chosen for half in _halves(page)), also=strokes_in)) as outcomes:
        for done, both in enumerate(zip(outcomes, outcomes, strict=True), start=1):
            if not any(half.error for half in both):
                found += [half.value for half in both]
            progress("Calibrating", done, len(chosen))
    if not found:
        raise NoWritingError("no page has enough writing to compare its two halves")
    vectors, strokes = map(np.array, zip(*found, strict=True))
    if baseline is None:
        baseline = baseline_of(kernels.project(vectors[::2], vectors[::2]))
    return model.contents.calibration_with(0, baseline).fitted(vectors, strokes)


def _halves(page: Page) -> Iterator[Page]:
    """Above and below the row that halves its edges. A page that can no longer be read has none."""
    with suppress(PageError):
        pixels = page.read()
        selection = page.selection(pixels.shape)
        counted = np.full_like(pixels, 255) if selection is None else fitted(selection, pixels.shape)
        edges = np.square(cv2.absdiff(pixels[:, 1:], pixels[:, :-1]) & counted[:, 1:], dtype=np.float32).sum(axis=1)
        middle = int(np.searchsorted(edges.cumsum(), edges.sum() / 2))
        for rows in slice(middle), slice(middle, None):
            yield Page(page.name, pixels[rows].copy, mask=None if selection is None else counted[rows])
