"""Launches project.cu."""

from pathlib import Path

import numpy as np

from ..runtime import cuda
from ..runtime.arrays import Array

SOURCE = Path(__file__).with_name("project.cu")
MOST_SHARES = 8
DIMS_PER_SHARE = 2048
TILE = 8
ROW_WARPS, COLUMN_WARPS = 3, 4


def project(x: Array, components: Array, result: Array) -> None:
    (count, dims), columns = x.shape, len(components)
    problem = (x, np.int64(count), components, np.int64(columns), np.int64(dims))
    shares = min(MOST_SHARES, 1 + dims // DIMS_PER_SHARE)
    blocks = cuda.blocks_for(count, TILE * ROW_WARPS) * cuda.blocks_for(columns, TILE * COLUMN_WARPS)
    if blocks >= cuda.multiprocessors() and min(count, columns) > 2 * TILE:
        threads = cuda.WARP * ROW_WARPS * COLUMN_WARPS
        cuda.launch(SOURCE, f"project_many<{TILE}>", blocks, threads, (*problem, np.int32(shares), result))
    else:
        tile = 1 if count < 4 else TILE
        blocks = cuda.blocks_for(count, tile) * cuda.blocks_for(columns, tile)
        cuda.launch(SOURCE, f"project<{tile}, {tile}>", blocks, cuda.WARP * shares, (*problem, result))
