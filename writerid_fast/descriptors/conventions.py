"""Checks that patches are what the network was trained on: 32 x 32 grey levels, dark ink on white."""

import numpy as np

from ..kernels.resnet import SIDE
from ..kernels.runtime.arrays import Array, namespace, to_host

CONVENTION = "grey levels from 0 (ink) to 255 (paper)"
_RUNS, _RUN_LENGTH = 16, 16  # a few long runs touch few pages of a memory-mapped file


def as_squares(patches: Array) -> Array:
    """The (n, 32, 32) view of patches, which may have torch's channel axis."""
    if patches.shape[1:] not in ((SIDE, SIDE), (1, SIDE, SIDE)):
        raise ValueError(f"patches must have shape (n, {SIDE}, {SIDE}), not {patches.shape}")
    if patches.dtype.kind not in "iuf":
        raise ValueError(f"patches must hold {CONVENTION}, not {patches.dtype}")
    return patches[:, 0] if patches.ndim == 4 else patches


def as_bytes(patches: Array) -> Array:
    """The nearest whole grey levels."""
    if patches.dtype == np.uint8:
        return patches
    low, high = float(patches.min()), float(patches.max())
    if not 0 <= low <= high <= 255:
        raise ValueError(f"patches must hold finite {CONVENTION}, but their values run from {low} to {high}")
    return (namespace(patches).rint(patches) if patches.dtype.kind == "f" else patches).astype(np.uint8)


def require_dark_on_white(patches: Array) -> None:
    """Refuses masks and negatives, which would give plausible but useless descriptors. Judges by an even sample."""
    if len(patches) > _RUNS * _RUN_LENGTH:
        starts = np.linspace(0, len(patches) - _RUN_LENGTH, _RUNS).astype(int)
        patches = namespace(patches).concatenate([patches[start : start + _RUN_LENGTH] for start in starts])
    sample = as_bytes(to_host(patches))
    if sample.max() == 1:
        raise ValueError(
            f"patches must hold {CONVENTION}, but these run from 0 to 1: "
            "multiply them by 255, or pass 255 * (1 - mask) if 1 marks the ink"
        )
    # Paper is most of a page; the margin shrinks with the evidence, since one patch may lie on a blot. Patches of
    # heavy writing are mostly dark too, but darker still at the keypoint in their middle.
    is_dark = sample < sample.mean(dtype=np.float32)
    dark, middle = np.count_nonzero(is_dark) / is_dark.size, slice(SIDE // 2 - 2, SIDE // 2 + 2)
    if dark > 0.55 + 0.45 / np.sqrt(len(sample)) and is_dark[:, middle, middle].mean() < dark + 0.05:
        raise ValueError(
            f"patches must be black on white, {CONVENTION}, but these look white on black "
            f"({dark:.0%} of their pixels are dark): pass 255 - patches"
        )
