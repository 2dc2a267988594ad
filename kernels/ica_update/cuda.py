"""Launches ica_update.cu."""

from pathlib import Path

import numpy as np

from ..runtime import cuda
from ..runtime.arrays import Array, namespace
from .plain import CONTRASTS, derivatives_of, plain_update

SOURCE = Path(__file__).with_name("ica_update.cu")
WIDTHS = (32, 64, 96, 128)
"""Features are padded to one of these. A warp's rows of W and its sums fill its registers at 128."""
_BLOCK_COMPONENTS = 64
_FINISH_GROUPS = 16
_RESIDENT_BLOCKS = 2
_MAX_BLOCK_TILES = 64  # tensor cores truncate as they add, so a long sum would drift towards zero


def ica_update(x: Array, w: Array, contrast: str, alpha: float) -> Array:
    (samples, features), components = x.shape, len(w)
    if features > WIDTHS[-1] or not cuda.has_tensor_cores():
        return plain_update(x, w, derivatives_of(contrast, alpha)).astype(np.float32)

    width = next(width for width in WIDTHS if width >= features)
    sample_groups = 2 if width <= 64 else 1
    tiles = cuda.blocks_for(samples, sample_groups * cuda.WARP)
    wave = _RESIDENT_BLOCKS * cuda.multiprocessors()
    blocks = min(tiles, wave * cuda.blocks_for(tiles, wave * _MAX_BLOCK_TILES))

    xp = namespace(x)
    partials = xp.empty((blocks * sample_groups, components, features + 1), np.float32)
    update = xp.empty_like(w)
    sizes = np.int64(samples), np.int32(features)
    cuda.launch(
        SOURCE,
        f"ica_sums<{width}, {CONTRASTS.index(contrast)}>",
        (blocks, cuda.blocks_for(components, _BLOCK_COMPONENTS)),
        4 * cuda.WARP,
        (x, w, partials, *sizes, np.int32(components), np.float32(alpha)),
    )
    cuda.launch(
        SOURCE,
        "ica_finish",
        (components, cuda.blocks_for(features, cuda.WARP)),
        _FINISH_GROUPS * cuda.WARP,
        (partials, w, update, *sizes, np.int32(len(partials))),
    )
    return update
