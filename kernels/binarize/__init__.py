"""Separates ink from unevenly lit paper."""

import numpy as np

from ..runtime.arrays import Array, Caller, backend
from ..runtime.grey import take_grey


def binarize(grey: Array, *, without_dark_areas: bool = False) -> Array:
    """A grey page of dark ink as uint8, 0 for ink and 255 for paper.

    paper = mean filter(maximum filter(Gaussian(grey))), with sigma 2 and windows of 41 pixels
    darkness = 255 (paper - grey) / max(paper, 32)

    Ink is what is darker than Otsu's threshold and than 39. So a blank page stays blank, and the inside of a dark
    area wider than the windows, such as a scanner bed, counts as paper. Its rim counts as ink, unless
    `without_dark_areas` is set: `kernels.clutter.clear_dark_areas` says which those are.
    """
    with Caller(grey) as caller:
        grey = take_grey(caller, grey, "grey")
        if not grey.size:
            return caller.give(caller.xp.empty(grey.shape, np.uint8))
        return caller.give(backend(grey, __name__).binarize(grey, without_dark_areas))
