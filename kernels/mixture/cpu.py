"""A thread owns whole pieces, and takes each a block of rows at a time, in cache.

For the posteriors, rows lie in the vector lanes, so the softmax never crosses lanes. For the sums, dimensions do, and
a component visits only the rows in which it has a share: in many dimensions those are few.
"""

import math
from typing import Any

import numpy as np

from ..runtime import simd
from ..runtime.elementary import exp2
from ..runtime.jit import inline, kernel, read_only
from ..runtime.product import PANEL, aligned_zeros
from ..runtime.threads import parallel_for
from .terms import LEAST_POSTERIOR, STRETCH, TILE, USUAL_STRETCH, Terms

BLOCK = 64
"""A row for each bit of a word."""
STRIDE = BLOCK + PANEL
"""Between components' posteriors. A power of two would crowd them into a few sets of the cache."""
SPAN = 2 * PANEL
"""The dimensions whose sums stay in registers, unless one panel holds them all."""
LOG_2 = math.log(2)


def add_sums(
    x: np.ndarray,
    bounds: np.ndarray,
    ranges: np.ndarray,
    terms: Terms,
    sums: np.ndarray,
    log_likelihoods: np.ndarray,
    not_finite: np.ndarray,
) -> None:
    """Piece i is rows `bounds[i]:bounds[i + 1]`. Adds pieces `ranges[p]:ranges[p + 1]`, in order, to `sums[p]`."""
    pieces = np.empty((len(bounds) - 1, *sums.shape[1:]), np.float32)
    x = read_only(x)

    def work(start: int, stop: int) -> None:
        _sum_pieces(x, bounds[start : stop + 1], *terms[1:], pieces[start:stop], log_likelihoods)

    parallel_for(len(pieces), work, grain=1 + 2**20 * len(pieces) // (x.size * terms.clusters))
    _add_pieces(pieces.reshape(len(pieces), -1), ranges, sums.reshape(len(sums), -1))
    not_finite |= not (np.isfinite(log_likelihoods).all() and np.isfinite(sums).all())


@kernel
def _add_pieces(pieces: np.ndarray, ranges: np.ndarray, sums: np.ndarray) -> None:
    for page in range(len(sums)):
        for piece in range(ranges[page], ranges[page + 1]):
            for i in range(sums.shape[1]):
                sums[page, i] += pieces[piece, i]


@inline
def _lanes(value: Any) -> Any:
    return simd.splat(np.float32(value), PANEL)


@inline
def _add_square(total: Any, column: Any, factors: np.ndarray, at: int) -> Any:
    distance = simd.fma(column, simd.splat_at(factors, at, PANEL), simd.splat_at(factors, at + 1, PANEL))
    return simd.fma(distance, distance, total)


@inline
def _log_densities(columns: np.ndarray, factors: np.ndarray, constants: np.ndarray, out: np.ndarray) -> Any:
    """For one panel of rows, given as (D, PANEL). Returns each row's greatest."""
    dims, greatest, usual = factors.shape[1], _lanes(-np.inf), _lanes(USUAL_STRETCH)
    for first in range(0, len(constants), TILE):
        a = b = c = d = _lanes(0)
        for first_dim in range(0, dims, STRETCH):
            a, b, c, d = a - usual, b - usual, c - usual, d - usual
            for dim in range(first_dim, min(first_dim + STRETCH, dims)):
                column, at = simd.load(columns, dim * PANEL, PANEL), 2 * (first * dims + dim * TILE)
                a, b = _add_square(a, column, factors, at), _add_square(b, column, factors, at + 2)
                c, d = _add_square(c, column, factors, at + 4), _add_square(d, column, factors, at + 6)
        squares = (a, b, c, d)
        for i in range(TILE):
            density = simd.splat_at(constants, first + i, PANEL) - squares[i]
            simd.store(out, (first + i) * STRIDE, density)
            greatest = simd.maximum(density, greatest)
    return greatest


@inline
def _exponentiate(values: np.ndarray, clusters: int, greatest: Any) -> Any:
    """Replaces one panel's log2 densities by 2^(density - greatest), and returns each row's sum."""
    total = _lanes(0)
    for at in range(0, clusters * STRIDE, STRIDE):
        power = exp2(simd.maximum(_lanes(-60), simd.load(values, at, PANEL) - greatest))  # NaN passes through
        simd.store(values, at, power)
        total += power
    return total


@inline
def _keep_shares(posteriors: np.ndarray, at: int, inverse_totals: np.ndarray, rows: int) -> tuple[Any, Any]:
    """Normalises one component's posteriors. Gives a bit for each row in which it has a share, and their sum."""
    members, total, none = np.uint64(0), _lanes(0), simd.splat(np.int32(0), PANEL)
    for first in range(0, rows, PANEL):
        shares = simd.load(posteriors, at + first, PANEL) * simd.load(inverse_totals, first, PANEL)
        shares = simd.maximum(simd.copysign(shares, shares - _lanes(LEAST_POSTERIOR)), _lanes(0))
        simd.store(posteriors, at + first, shares)
        multiples = simd.convert(shares * _lanes(1 / LEAST_POSTERIOR), np.int32)
        members |= simd.unequal_lanes(multiples, none) << np.uint64(first)
        total += shares
    return members, simd.total(total)


@inline
def _add_residuals(
    rows: np.ndarray, members: np.ndarray, shares: np.ndarray, counts: np.ndarray, state: np.ndarray, zero: Any
) -> None:
    """`state` is (K, 3, width): a component's mean, and its weighted sums of residuals and of their squares.

    The sums of as many dimensions as `zero` has lanes stay in registers.
    """
    width = rows.shape[1]
    for k in range(len(members)):
        for dim in range(0, width if members[k] else 0, simd.lanes_of(zero)):
            at, left = 3 * k * width + dim, members[k]
            total, other = simd.load(state, at, zero) * simd.splat(-counts[k], zero), zero
            while left:
                row, left = np.int64(simd.trailing_zeros(left)), left & (left - np.uint64(1))
                share = simd.splat_at(shares, k * STRIDE + row, zero)
                total, other = other, simd.fma(simd.load(rows, row * width + dim, zero), share, total)
            simd.store(state, at + width, simd.load(state, at + width, zero) + (total + other))


@inline
def _add_residuals_and_squares(
    rows: np.ndarray, members: np.ndarray, shares: np.ndarray, state: np.ndarray, zero: Any
) -> None:
    width = rows.shape[1]
    for k in range(len(members)):
        for dim in range(0, width if members[k] else 0, simd.lanes_of(zero)):
            at, left = 3 * k * width + dim, members[k]
            mean, first, second = simd.load(state, at, zero), zero, zero
            while left:
                row, left = np.int64(simd.trailing_zeros(left)), left & (left - np.uint64(1))
                residual = simd.load(rows, row * width + dim, zero) - mean
                weighted = residual * simd.splat_at(shares, k * STRIDE + row, zero)
                first, second = first + weighted, simd.fma(weighted, residual, second)
            simd.store(state, at + width, simd.load(state, at + width, zero) + first)
            simd.store(state, at + 2 * width, simd.load(state, at + 2 * width, zero) + second)


@inline
def _transpose(rows: np.ndarray, first: int, dims: int, columns: np.ndarray) -> None:
    """A panel of rows becomes (D, PANEL), with D rounded up to four."""
    for lane in range(0, PANEL, 8):
        for dim in range(0, dims, 4):
            four = simd.load_columns(rows, (first + lane) * rows.shape[1] + dim, rows.shape[1])
            for i in range(4):
                simd.store(columns, (dim + i) * PANEL + lane, four[i])


@kernel
def _sum_pieces(
    x: np.ndarray,
    bounds: np.ndarray,
    origin: np.ndarray,
    factors: np.ndarray,
    constants: np.ndarray,
    common: np.float32,
    means: np.ndarray,
    inverse_deviations: np.ndarray,
    pieces: np.ndarray,
    log_likelihoods: np.ndarray,
) -> None:
    clusters, dims = means.shape
    with_squares = pieces.shape[2] > 1 + dims
    width = PANEL if dims <= PANEL else dims + -dims % SPAN
    rows, columns = aligned_zeros(BLOCK * width).reshape(BLOCK, width), aligned_zeros(width * PANEL)
    posteriors, tops, inverses = aligned_zeros(len(constants) * STRIDE), aligned_zeros(PANEL), aligned_zeros(BLOCK)
    state, counts = aligned_zeros(clusters * 3 * width).reshape(clusters, 3, width), np.zeros(clusters, np.float32)
    members, block_counts = np.empty(clusters, np.uint64), np.empty(clusters, np.float32)
    for k in range(clusters):
        for dim in range(dims):
            state[k, 0, dim] = means[k, dim]

    for piece in range(len(pieces)):
        for start in range(bounds[piece], bounds[piece + 1], BLOCK):
            block = x[start : min(start + BLOCK, bounds[piece + 1])]
            for row in range(len(block)):
                for dim in range(dims):
                    rows[row, dim] = block[row, dim] - origin[dim]
            for first in range(0, len(block), PANEL):
                panel = posteriors[first:]
                _transpose(rows, first, dims, columns)
                greatest = _log_densities(columns, factors, constants, panel)
                simd.store(inverses, first, _lanes(1) / _exponentiate(panel, clusters, greatest))
                simd.store(tops, 0, (greatest + _lanes(common)) * _lanes(LOG_2))
                for lane in range(min(PANEL, len(block) - first)):
                    log_likelihoods[start + first + lane] = tops[lane] - np.log(inverses[first + lane])
            for row in range(len(block), BLOCK):
                inverses[row] = 0
            for k in range(clusters):
                members[k], block_counts[k] = _keep_shares(posteriors, k * STRIDE, inverses, len(block))
                counts[k] += block_counts[k]
            if with_squares and width == PANEL:
                _add_residuals_and_squares(rows, members, posteriors, state, _lanes(0))
            elif with_squares:
                _add_residuals_and_squares(rows, members, posteriors, state, simd.splat(np.float32(0), SPAN))
            elif width == PANEL:
                _add_residuals(rows, members, posteriors, block_counts, state, _lanes(0))
            else:
                _add_residuals(rows, members, posteriors, block_counts, state, simd.splat(np.float32(0), SPAN))

        for k in range(clusters):
            count, scales, out = counts[k], inverse_deviations[k], pieces[piece, k]
            out[0], counts[k] = count, 0
            firsts, seconds = out[1:], out[1 + dims :]
            for dim in range(dims):
                firsts[dim], state[k, 1, dim] = state[k, 1, dim] * scales[dim], 0
            for dim in range(len(seconds)):
                seconds[dim], state[k, 2, dim] = state[k, 2, dim] * scales[dim] * scales[dim] - count, 0
