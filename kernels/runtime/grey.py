"""The input check of the kernels that take a page image."""

import numpy as np

from .arrays import Array, Caller

LONGEST_SIDE = 2**17  # within CUDA's grid limits, and float32 still resolves 1/64 of a pixel


def take_grey(caller: Caller, image: Array, name: str) -> Array:
    """The image as C-ordered uint8. Other types pass only if they hold the same whole numbers."""
    image = caller.take(image, name, ndim=2, dtype=None)
    if max(image.shape) > LONGEST_SIDE:
        raise ValueError(f"{name} has shape {image.shape}, but no side may exceed {LONGEST_SIDE} pixels")
    if image.dtype == np.uint8:
        return image
    with np.errstate(invalid="ignore"):
        grey = image.astype(np.uint8)
    if image.dtype == bool or (grey != image).any():
        raise ValueError(
            f"{name} must hold whole grey values from 0 (black) to 255 (white), "
            f"but is {image.dtype} from {image.min()} to {image.max()}"
        )
    return grey
