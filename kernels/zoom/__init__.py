"""Crops and resizes in one step, each patch at a scale of its own, so that no resized page is ever stored."""

import numpy as np

from ..runtime.arrays import Array, Caller, backend, namespace, to_host
from ..runtime.grey import take_grey

# zoom.cu repeats these two.
SIDE = 32
SUBPIXELS = 64
LEAST_STEP, MOST_STEP = 1 / 16, 32  # Beyond 32, a pixel's sum would overflow.
_FAR_OUTSIDE = 2**20


def zoom_patches(image: Array, points: Array, steps: Array) -> Array:
    """uint8 (n, 32, 32) patches of a grey image around n points (x, y). Outside the image lies white paper.

    A pixel of patch i spans `steps[i % len(steps)]` pixels of the image, and is their mean; under a step of 1 it is
    interpolated bilinearly. Points and steps round to 1/64 of a pixel, and the sums are integers, so all devices
    give the same bits. With a step of 1 and whole points this is `crop_patches`.
    """
    steps = np.atleast_1d(to_host(steps, "steps"))
    if steps.ndim != 1 or not steps.size or not ((steps >= LEAST_STEP) & (steps <= MOST_STEP)).all():
        raise ValueError(f"steps must be one or more numbers from {LEAST_STEP} to {MOST_STEP}, not {steps}")
    with Caller(image) as caller:
        image, points = take_grey(caller, image, "image"), caller.take(points, "points", ndim=2)
        if points.shape[1] != 2:
            raise ValueError(f"points must have the two columns x and y, but its shape is {points.shape}")
        if not (abs(points) < _FAR_OUTSIDE).all():
            raise ValueError(f"points must be finite and under {_FAR_OUTSIDE}, but reach {float(abs(points).max())}")
        return caller.give(zoom_checked(image, points, steps))


def zoom_checked(image: Array, points: Array, steps: np.ndarray) -> Array:
    """`zoom_patches` for arguments that are known to be sound, without waiting for a GPU."""
    xp = namespace(image)
    patches = xp.empty((len(points), SIDE, SIDE), np.uint8)
    backend(image, __name__).zoom(image, points, xp.asarray(np.rint(steps * SUBPIXELS).astype(np.int32)), patches)
    return patches
