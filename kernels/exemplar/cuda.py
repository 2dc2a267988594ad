"""Launches exemplar.cu."""

from pathlib import Path

import numpy as np

from ..runtime import cuda
from ..runtime.arrays import Array, namespace
from . import CYCLE, TOLERANCE, Duals

SOURCE = Path(__file__).with_name("exemplar.cu")
QUERIES = 8
COLUMNS = 4
STAGED = 128
MOST_THREADS = 512


def arrange(matrix: Array) -> Array:
    """Padded with zeros to whole stages of rows and whole loads of columns."""
    count = len(matrix)
    padded = namespace(matrix).zeros((count + -count % STAGED, count + -count % COLUMNS), np.float32)
    padded[:count, :count] = matrix
    return padded


def solve(matrix: Array, couplings: Array, gains: Array, most_rounds: int, duals: Duals) -> None:
    queries, count = couplings.shape
    blocks, xp = cuda.blocks_for(queries, QUERIES), namespace(couplings)
    states, products = xp.empty((2, blocks * QUERIES, matrix.shape[1]), np.float32)
    warps = max(QUERIES, cuda.blocks_for(count, COLUMNS * cuda.WARP))
    problem = (matrix, couplings, gains, np.int32(queries), np.int32(count))
    schedule = (np.int32(most_rounds), np.int32(CYCLE), TOLERANCE)
    threads = min(MOST_THREADS, warps * cuda.WARP)
    cuda.launch(SOURCE, "solve_duals", blocks, threads, (*problem, *schedule, states, products, *duals))
