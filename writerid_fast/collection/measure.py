"""Encode pages, and count how much writing each vector rests on."""

from collections.abc import Generator

import numpy as np

from .. import kernels
from ..kernels.runtime.arrays import Array
from ..model import Model
from ..pages import PageInputs
from ..streaming import Outcome, map_pages


def measure_pages(model: Model, pages: PageInputs) -> Generator[Outcome, None, None]:
    """Each outcome's value is the page's vector and its count of strokes."""

    def measure(page: Array) -> tuple[np.ndarray, float]:
        return model._encode_page(page), count_strokes(page)

    return map_pages(measure, pages, model.device, model.threads)


def count_strokes(page: Array) -> float:
    """The length of all upright strokes in units of their spacing, which does not depend on the scan's size."""
    spacing = kernels.stroke_spacing(kernels.binarize(page))
    return spacing.gaps / spacing.pixels if spacing.gaps else 0.0
