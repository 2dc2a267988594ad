"""VLAD: for each centre, the sum of the residuals of the descriptors nearest to it (the paper's equations 2 and 3)."""

import numpy as np

from ..nearest.search import assign, refuse
from ..nearest.wide import narrowed
from ..runtime.arrays import Array, Caller, backend, namespace, to_host, uses_cuda

PIECE_ROWS = 16_384
MOST_PIECES = 64


def vlad(descriptors: Array, offsets: Array, codebooks: Array) -> Array:
    """Residual sums, float32 (pages, books, K * D), not normalised.

    Page i is rows `offsets[i]:offsets[i + 1]` of `descriptors` (n, D). `codebooks` is (books, K, D), or (K, D) for
    one. An empty page gives zeros. A page's bits depend on neither its batch nor the thread count.
    """
    with Caller(descriptors) as caller:
        descriptors, codebooks = (
            caller.take_floats(descriptors, "descriptors", 2),
            caller.take_floats(codebooks, "codebooks"),
        )
        if codebooks.ndim not in (2, 3) or not codebooks.size or codebooks.shape[-1] != descriptors.shape[1]:
            raise ValueError(
                f"codebooks must be (books, K, {descriptors.shape[1]}) and not empty, to match descriptors of shape "
                f"{descriptors.shape}, but its shape is {codebooks.shape}"
            )
        descriptors, codebooks = narrowed(descriptors, codebooks.reshape(-1, *codebooks.shape[-2:]))
        offsets = checked_offsets(offsets, len(descriptors))
        used = descriptors[: offsets[-1]]
        bounds = caller.xp.asarray(offsets)  # uploaded first: later, the copy would wait for the search
        # Sum pooling has nothing to search for, though on a GPU the search is the quickest check for NaN.
        if codebooks.shape[1] == 1 and not uses_cuda(descriptors):
            sums = _sum_pages(used, offsets, bounds, codebooks, np.zeros((len(codebooks), len(used)), np.int32))
            not_finite = not (np.isfinite(sums).all() and np.isfinite(codebooks).all())
        else:
            labels, not_finite = assign(used, codebooks)
            sums = _sum_pages(used, offsets, bounds, codebooks, labels)
        if not_finite:
            refuse(descriptors=used, codebooks=codebooks)
        return caller.give(sums)


def checked_offsets(offsets: Array, rows: int) -> np.ndarray:
    """Page boundaries as int64 on the host, known to rise and to stay within `rows`."""
    offsets = to_host(offsets, "offsets")
    if offsets.ndim != 1 or not offsets.size or offsets.dtype.kind not in "iu":
        raise ValueError(f"offsets must be pages + 1 integers in a row, not {offsets.dtype} of shape {offsets.shape}")
    offsets = offsets.astype(np.int64)
    if (falls := (offsets[1:] < offsets[:-1]).nonzero()[0]).size:
        at = falls[0]
        raise ValueError(f"offsets must not fall, but go from {offsets[at]} to {offsets[at + 1]} at position {at + 1}")
    if offsets[0] < 0 or offsets[-1] > rows:
        raise ValueError(f"offsets run from {offsets[0]} to {offsets[-1]}, outside the {rows} rows that they divide")
    return offsets


def _sum_pages(descriptors: Array, offsets: np.ndarray, bounds: Array, codebooks: Array, labels: Array) -> Array:
    """Long pages are summed in pieces that depend on their length alone: that shares the work and limits rounding."""
    xp = namespace(descriptors)
    sum_residuals = backend(descriptors, __name__).sum_residuals
    sums = sum_residuals(descriptors, bounds, codebooks, labels, PIECE_ROWS)
    for page in (offsets[1:] - offsets[:-1] > PIECE_ROWS).nonzero()[0]:
        start, rows = offsets[page], offsets[page + 1] - offsets[page]
        pieces = min(MOST_PIECES, -(-rows // (PIECE_ROWS // 2)))
        cuts = xp.asarray(start + np.arange(pieces + 1) * rows // pieces)
        sums[page] = sum_residuals(descriptors, cuts, codebooks, labels, rows).sum(axis=0, dtype=np.float64)
    return sums
