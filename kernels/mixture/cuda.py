"""Launches mixture.cu."""

from itertools import accumulate, pairwise
from pathlib import Path

import numpy as np

from ..runtime import cuda
from ..runtime.arrays import Array, namespace
from .terms import LEAST_POSTERIOR, USUAL_STRETCH, Terms

SOURCE = Path(__file__).with_name("mixture.cu")
ROWS = 128
COMPONENTS_PER_WARP = 8
MOST_WARPS = 16
DIMS_PER_BLOCK = 64
THREADS = 256


def add_sums(
    x: Array,
    bounds: np.ndarray,
    ranges: np.ndarray,
    terms: Terms,
    sums: Array,
    log_likelihoods: Array,
    not_finite: Array,
) -> None:
    """Piece i is rows `bounds[i]:bounds[i + 1]`. Adds pieces `ranges[p]:ranges[p + 1]`, in order, to `sums[p]`."""
    xp, (count, dims), clusters = namespace(x), x.shape, terms.clusters
    factors, origin, constants, means, scales = _upload(
        xp, terms.factors, terms.origin, terms.constants, terms.means, terms.inverse_deviations
    )
    device_bounds, device_ranges = _upload(xp, bounds, ranges)
    row_blocks, warps = cuda.blocks_for(count, ROWS), cuda.blocks_for(clusters, COMPONENTS_PER_WARP)
    parts = cuda.blocks_for(warps, MOST_WARPS)
    threads = cuda.WARP * cuda.blocks_for(warps, parts)
    densities = xp.empty((clusters, row_blocks * ROWS), np.float32)
    softmax, pieces = xp.empty((count, 2), np.float32), xp.empty((len(bounds) - 1, *sums.shape[1:]), np.float32)
    rows, table = (x, np.int32(count), np.int32(dims)), (densities, np.int32(clusters), np.int64(densities.shape[1]))

    factored = (origin, factors, constants, np.float32(USUAL_STRETCH))
    cuda.launch(SOURCE, "log_densities", (row_blocks, parts), threads, (*rows, *factored, *table))
    per_row = (np.int32(count), terms.common, softmax, log_likelihoods, not_finite)
    cuda.launch(SOURCE, "normalizers", cuda.blocks_for(count, THREADS), THREADS, (*table, *per_row))
    posteriors = (*table, softmax, np.float32(LEAST_POSTERIOR))
    cuda.launch(
        SOURCE,
        f"sum_pieces<{(sums.shape[2] - 1) // dims}>",
        (len(pieces), parts, cuda.blocks_for(dims, DIMS_PER_BLOCK)),
        threads,
        (x, np.int32(dims), origin, device_bounds, *posteriors, means, scales, pieces),
    )
    size = clusters * sums.shape[2]
    grid = (len(sums), cuda.blocks_for(size, THREADS))
    cuda.launch(SOURCE, "add_pieces", grid, THREADS, (pieces, device_ranges, np.int32(size), sums, not_finite))


def _upload(xp: Array, *arrays: np.ndarray) -> list[Array]:
    """Flat copies on the device, made in one transfer."""
    joined = xp.asarray(np.concatenate([array.ravel() for array in arrays]))
    return [joined[start:stop] for start, stop in pairwise(accumulate([0, *(array.size for array in arrays)]))]
