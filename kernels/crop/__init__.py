"""Square patches around points."""

import numpy as np

from ..runtime.arrays import Array, Caller, backend, namespace, require_finite

_FAR_OUTSIDE = 2**30


def crop_patches(image: Array, points: Array, size: int = 32, fill: float = 255) -> Array:
    """The (n, size, size) patches of a 2-D image, in its type, around n points given as (x, y).

    Points round to the nearest pixel, halves to the even one. A patch covers [x - size // 2, x + size - size // 2)
    and likewise in y. What lies outside the image is `fill`, by default white paper.
    """
    if not isinstance(size, int | np.integer) or size < 1:
        raise ValueError(f"size must be a whole number of at least 1, not {size!r}")
    with Caller(image) as caller:
        xp = caller.xp
        image = caller.take(image, "image", ndim=2, dtype=None)
        points = caller.take_small(points, "points", ndim=2, dtype=np.float64)
        if points.shape[1] != 2:
            raise ValueError(f"points must have the two columns x and y, but its shape is {points.shape}")
        require_finite(points, "points")
        blank = _blank_pixel(fill, image.dtype)
        corners = namespace(points).rint(points).clip(-_FAR_OUTSIDE, _FAR_OUTSIDE).astype(np.int32) - int(size) // 2
        patches = xp.empty((len(points), size, size), image.dtype)
        backend(image, __name__).crop(image, xp.asarray(corners), blank, patches)
        return caller.give(patches)


def _blank_pixel(fill: float, dtype: np.dtype) -> np.ndarray:
    with np.errstate(invalid="ignore"):
        blank = np.asarray(fill).astype(dtype)
    if dtype.kind != "f" and blank != fill:
        raise ValueError(f"fill is {fill}, which an image of {dtype} cannot hold")
    return blank
