"""Points spread evenly over the outlines of the ink."""

import numpy as np

from ..runtime.arrays import Array, Caller, backend
from ..runtime.grey import take_grey

TILE = 16  # contour.cu repeats it


def contour_points(image: Array, count: int) -> Array:
    """`count` pixels of the contour as float32 (x, y), or all of them if there are no more.

    A pixel is on the contour if it is ink (under 128) and has paper beside, above or below it. The contour is
    listed tile by tile and cut into `count` equal stretches, and each gives its middle pixel. That covers the writing
    more evenly than a random draw, and needs neither a seed nor a sort.
    """
    if not isinstance(count, int | np.integer) or not 0 <= count < 2**24:
        raise ValueError(f"count must be a whole number from 0 to {2**24 - 1}, not {count!r}")
    with Caller(image) as caller:
        image = take_grey(caller, image, "image")
        kernels, xp = backend(image, __name__), caller.xp
        counts = xp.empty([-(-side // TILE) for side in image.shape], np.int64)
        kernels.count_tiles(image, counts)
        ends = counts.cumsum()
        points = xp.empty((min(count, int(ends[-1]) if ends.size else 0), 2), np.float32)
        kernels.pick(image, ends, points)
        return caller.give(points)
