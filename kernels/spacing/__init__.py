"""The size of a page's writing, from how far apart its strokes stand."""

from typing import NamedTuple

import numpy as np

from ..runtime.arrays import Array, Caller, backend, to_host
from ..runtime.grey import take_grey

LONGEST = 1024  # spacing.cu repeats it
_SHORTEST = 4  # Closer starts are specks and ragged edges.
_WORD_GAP = 3  # times the median


class Spacing(NamedTuple):
    pixels: float
    """NaN if no row meets two strokes."""
    gaps: int
    """How many distances it rests on."""


def stroke_spacing(image: Array) -> Spacing:
    """The geometric mean of the distances between successive starts of ink (under 128) along a row.

    Distances count from 4 to 1,023 pixels, and only if under three times their median.
    """
    with Caller(image) as caller:
        image = take_grey(caller, image, "image")
        counts = to_host(backend(image, __name__).count_distances(image))[_SHORTEST:]
    if not counts.any():
        return Spacing(float("nan"), 0)
    distances = np.arange(_SHORTEST, LONGEST)
    median = distances[np.searchsorted(counts.cumsum(), counts.sum() / 2)]
    counts = counts * (distances < _WORD_GAP * median)
    return Spacing(float(np.exp((counts * np.log(distances)).sum() / counts.sum())), int(counts.sum()))
