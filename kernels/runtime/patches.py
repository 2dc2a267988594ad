"""The input check of the kernels that take patches."""

import numpy as np

from .arrays import Array, Caller

SIDE = 32


def take_patches(caller: Caller, patches: Array) -> Array:
    """The patches in C order."""
    patches = caller.take(patches, "patches", dtype=None)
    if patches.dtype != np.uint8 or patches.shape[1:] != (SIDE, SIDE):
        raise ValueError(f"patches must be uint8 of shape (n, {SIDE}, {SIDE}), not {patches.dtype} {patches.shape}")
    return patches
