"""Takes from a page what no pen wrote: a dark scanner bed and ruled lines, and in `pictures` stamps and the like."""

import math

from ..runtime.arrays import Array, Caller, backend
from ..runtime.grey import take_grey

_THINNEST, _THICKNESS_PER_SPACING = 3, 0.2
_STRIDE_PER_SPACING = 0.2
_MOST_SPACING = 1024


def clear_dark_areas(grey: Array, paper: Array) -> None:
    """Set the estimate of the `paper`'s brightness to 0 on the dark areas of `grey`, so that nothing there is ink.

    The page is averaged in cells of 4 x 4 pixels. A square of 9 x 9 cells is a dark area if its brightest cell
    plus three times its range is at most 128. It takes along the cells up to two beyond it, unless they are more than
    8 darker than its darkest: those are ink on dark paper.
    """
    backend(grey, __name__).clear_dark_areas(grey, paper)


def erase_ruling(binary: Array, spacing: float) -> Array:
    """A binarised page without its long, thin, straight lines, level or upright. Strokes that cross them stay whole.

    `spacing` is the page's stroke spacing. Ink (under 128) is thin across a direction if its run that way is at most
    a fifth of the spacing, or 3 pixels. A thin pixel is tested along three lines through it, 1.4 degrees apart, at 48
    places a fifth of the spacing apart, give or take a pixel sideways. It is erased if on one of them all places but
    2 have ink, or all but 18 have thin ink. Places beyond the page's edge are mirrored in the pixel.
    """
    if not 0 < spacing <= _MOST_SPACING:
        raise ValueError(f"spacing must be above 0 and at most {_MOST_SPACING}, not {spacing}")
    thickness = max(_THINNEST, math.floor(_THICKNESS_PER_SPACING * spacing))
    stride = max(1, round(_STRIDE_PER_SPACING * spacing))
    with Caller(binary) as caller:
        binary = take_grey(caller, binary, "binary")
        if not binary.size:
            return caller.give(binary.copy())
        return caller.give(backend(binary, __name__).erase_ruling(binary, thickness, stride))
