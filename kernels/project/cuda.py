"""Launches project.cu."""

from pathlib import Path

import numpy as np

from ..runtime import cuda
from ..runtime.arrays import Array

SOURCE = Path(__file__).with_name("project.cu")
MOST_WARPS = 8
DIMS_PER_WARP = 2048


def project(x: Array, components: Array, result: Array) -> None:
    (count, dims), columns = x.shape, len(components)
    tile = 1 if count < 4 else 8
    cuda.launch(
        SOURCE,
        f"project<{tile}, {tile}>",
        cuda.blocks_for(count, tile) * cuda.blocks_for(columns, tile),
        cuda.WARP * min(MOST_WARPS, 1 + dims // DIMS_PER_WARP),
        (x, np.int64(count), components, np.int64(columns), np.int64(dims), result),
    )
