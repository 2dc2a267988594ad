"""A block of rows is centred into panels, and each panel is multiplied by those up to it: half of the matrix.

Rows are cut into shares by the shape alone and the shares are added in order, so the bits do not depend on the thread
count. BLAS is not used, since its threads would go on spinning beside the kernels that follow.
"""

import numpy as np

from ..runtime import simd
from ..runtime.jit import kernel, read_only
from ..runtime.product import aligned_zeros, multiply_panel
from ..runtime.threads import parallel_for

PANEL = simd.LANES
"""Two registers of float64."""
BLOCK_ROWS = 64
PRODUCTS_PER_SHARE = 2**23
MOST_SHARES = 32


def moments(x: np.ndarray, origin: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    (count, width), x = x.shape, read_only(x)
    panels = -(-width // PANEL)
    shares = min(MOST_SHARES, 1 + x.size * (panels + 2) * PANEL // PRODUCTS_PER_SHARE)
    totals = np.zeros((shares, panels, width + 1, PANEL))

    def work(start: int, stop: int) -> None:
        for share in range(start, stop):
            _add_moments(x[share * count // shares : (share + 1) * count // shares], origin, totals[share].reshape(-1))

    parallel_for(shares, work)
    total = totals.sum(axis=0).swapaxes(0, 1).reshape(width + 1, -1)[:, :width]
    upper = np.triu(total[:width])
    return total[width], upper + np.triu(upper, 1).T


@kernel
def _add_moments(x: np.ndarray, origin: np.ndarray, totals: np.ndarray) -> None:
    """`totals` is (panels, width + 1, PANEL), with the sums in the last rows."""
    (count, width), zero = x.shape, simd.splat(0.0, PANEL)
    pitch = (width + PANEL - 1) // PANEL * PANEL
    block, panel = aligned_zeros(BLOCK_ROWS * width + PANEL, np.float64), aligned_zeros(BLOCK_ROWS * PANEL, np.float64)
    origins = np.empty(BLOCK_ROWS * width)
    for at in range(len(origins)):
        origins[at] = origin[at % width]
    for start in range(0, count, BLOCK_ROWS):
        rows = min(BLOCK_ROWS, count - start)
        for at in range(rows * width):
            simd.put(block, at, simd.at(x, start * width + at) - simd.at(origins, at))
        for first in range(0, pitch, PANEL):
            # Past the width, the lanes hold the next row. Their totals are not used.
            out, sums = totals[first * (width + 1) :], zero
            for row in range(rows):
                values = simd.load(block, row * width + first, PANEL)
                simd.store(panel, row * PANEL, values)
                sums += values
            simd.store(out, width * PANEL, simd.load(out, width * PANEL, PANEL) + sums)
            multiply_panel(block, (1, width), (min(width, first + PANEL), rows), panel, out, True, zero)
