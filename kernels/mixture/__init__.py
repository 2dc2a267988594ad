"""Each page's statistics under a diagonal Gaussian mixture: all that Fisher vectors, supervectors and EM need."""

from typing import NamedTuple

import numpy as np

from ..runtime.arrays import Array, Caller, backend, require_finite, to_host
from ..vlad import checked_offsets
from .terms import mixture_terms

PIECE_ROWS = 1024
_VALUES_PER_GROUP = 2**26


class Statistics(NamedTuple):
    sums: Array
    log_likelihoods: Array


def mixture_statistics(descriptors: Array, offsets: Array, mixture: Array, squares: bool = True) -> Statistics:
    """`mixture` is (K, 1 + 2 D): each component's weight, means and variances. Pages are given as for `vlad`.

    With g a row's posterior and z = (row - mean) / deviation, `sums` (pages, K, 1 + 2 D) holds each page's sums of g,
    g z and, unless `squares` is false, g (z² - 1). Posteriors under 2^-24 count as zero. `log_likelihoods` has one
    number for each row of a page. A page's bits depend on neither its batch nor the thread count.
    """
    with Caller(descriptors) as caller:
        xp, x = caller.xp, caller.take_floats(descriptors, "descriptors", 2)
        terms = mixture_terms(to_host(mixture, "mixture"), x.shape[1])
        if x.dtype == np.float64:  # Centring comes before rounding, which would lose data far from the origin.
            x = caller.take(x - xp.asarray(terms.origin), "descriptors")
            terms = terms._replace(origin=np.zeros_like(terms.origin))
        offsets = checked_offsets(offsets, len(x))
        x, offsets = x[offsets[0] : offsets[-1]], offsets - offsets[0]
        shape = (terms.clusters, 1 + (2 if squares else 1) * x.shape[1])
        sums, log_likelihoods = xp.zeros((len(offsets) - 1, *shape), np.float32), xp.empty(len(x), np.float32)
        cuts, first_pieces = _pieces(offsets)
        group = max(1, _VALUES_PER_GROUP // (terms.clusters * max(PIECE_ROWS, shape[1])))
        not_finite = xp.zeros(1, np.int32)
        for first in range(0, len(cuts) - 1, group):
            bounds = cuts[first : first + group + 1]
            rows = slice(bounds[0], bounds[-1])
            pages = slice(np.searchsorted(offsets, rows.start, "right") - 1, np.searchsorted(offsets, rows.stop))
            ranges = np.clip(first_pieces[pages.start : pages.stop + 1] - first, 0, len(bounds) - 1)
            backend(x, __name__).add_sums(
                x[rows], bounds - bounds[0], ranges, terms, sums[pages], log_likelihoods[rows], not_finite
            )
        if not_finite:
            require_finite(x, "descriptors")
            raise ValueError("descriptors are too far from the mixture for float32: scale the data down")
        return Statistics(caller.give(sums), caller.give(log_likelihoods))


def _pieces(offsets: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Cuts pages into pieces, which shares the work and limits rounding. Gives their bounds, and each page's first."""
    counts = -(-np.diff(offsets) // PIECE_ROWS)
    firsts = np.append(0, counts.cumsum())
    starts = np.repeat(offsets[:-1] - firsts[:-1] * PIECE_ROWS, counts) + np.arange(firsts[-1]) * PIECE_ROWS
    return np.append(starts, offsets[-1]), firsts
