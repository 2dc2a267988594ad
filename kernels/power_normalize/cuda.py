"""Launches power_normalize.cu."""

from pathlib import Path

import numpy as np

from ..runtime import cuda
from ..runtime.arrays import Array, namespace

SOURCE = Path(__file__).with_name("power_normalize.cu")
HELD = 8
MOST_THREADS = 1024
SHARED_BLOCK = 256
MOST_WHOLE_WIDTH = 2**18
MOST_PIECES = 1024
WHOLE_ROWS, SUM_PIECES, SCALE_PIECES = range(3)


def normalize(rows: Array, power: np.float32, result: Array) -> Array:
    """Fills `result`. Returns a flag on the device: was any input not finite?"""
    count, width = rows.shape
    each = 1 if width % 4 else 4
    packs = width // each
    if packs <= HELD * cuda.WARP:
        team, block = min(cuda.WARP, 1 << (cuda.blocks_for(packs, 4) - 1).bit_length()), SHARED_BLOCK
    else:
        team = block = min(MOST_THREADS, cuda.WARP * cuda.blocks_for(packs, HELD * cuda.WARP))
    not_finite = namespace(rows).zeros(1, np.int32)
    pieces, totals, tasks = 1, None, [WHOLE_ROWS]
    if width > MOST_WHOLE_WIDTH:
        pieces = min(MOST_PIECES, cuda.blocks_for(packs, HELD * team))
        totals, tasks = namespace(rows).empty((count, pieces), np.float64), [SUM_PIECES, SCALE_PIECES]
    for task in tasks:
        cuda.launch(
            SOURCE,
            f"normalize<{each}, {'true' if power == 0.5 else 'false'}, {task}>",
            (cuda.blocks_for(count, block // team), pieces),
            block,
            (rows, np.int64(count), np.int64(packs), power, np.int32(team), result, not_finite, totals),
        )
    return not_finite
