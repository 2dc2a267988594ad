"""A thread owns whole pieces, and takes each a block of rows at a time, in cache.

For the posteriors, rows lie in the vector lanes, so the softmax never crosses lanes. For the sums, dimensions do, and
a component visits only the rows in which it has a share: in many dimensions those are few.
"""

import math
from typing import Any

import numpy as np

from ..runtime import simd
from ..runtime.jit import inline, kernel
from ..runtime.product import PANEL, aligned_zeros
from ..runtime.threads import parallel_for
from .terms import LEAST_POSTERIOR, STRETCH, TILE, USUAL_STRETCH, Terms

BLOCK = 128
STRIDE = BLOCK + PANEL
"""Between components' posteriors. A power of two would crowd them into a few sets of the cache."""
SPAN = 2 * PANEL
LOG_2 = math.log(2)
EXP2_SERIES = tuple(LOG_2**power / math.factorial(power) for power in range(6, -1, -1))


def add_sums(
    x: np.ndarray, bounds: np.ndarray, ranges: np.ndarray, terms: Terms, sums: np.ndarray, log_likelihoods: np.ndarray
) -> None:
    """Piece i is rows `bounds[i]:bounds[i + 1]`. Adds pieces `ranges[p]:ranges[p + 1]`, in order, to `sums[p]`."""
    pieces = np.empty((len(bounds) - 1, *sums.shape[1:]), np.float32)
    x = x.view()
    x.flags.writeable = False  # one compilation serves read-only input too

    def work(start: int, stop: int) -> None:
        _sum_pieces(x, bounds[start : stop + 1], *terms[1:], pieces[start:stop], log_likelihoods)

    parallel_for(len(pieces), work, grain=1 + 2**20 * len(pieces) // (x.size * terms.clusters))
    _add_pieces(pieces.reshape(len(pieces), -1), ranges, sums.reshape(len(sums), -1))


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
    total, as_bits = _lanes(0), values.view(np.int32)
    for at in range(0, clusters * STRIDE, STRIDE):
        exponent = simd.maximum(_lanes(-60), simd.load(values, at, PANEL) - greatest)  # NaN passes through
        whole = simd.rint(exponent)
        power = _lanes(EXP2_SERIES[0])
        for i in range(1, len(EXP2_SERIES)):
            power = simd.fma(power, exponent - whole, _lanes(EXP2_SERIES[i]))
        simd.store(as_bits, at, simd.convert((whole + _lanes(127)) * _lanes(2**23), np.int32))  # the bits of 2^whole
        power *= simd.load(values, at, PANEL)
        simd.store(values, at, power)
        total += power
    return total


@inline
def _add_moments(
    rows: np.ndarray, members: np.ndarray, shares: np.ndarray, count: int, means: np.ndarray, moments: np.ndarray
) -> None:
    """Adds the members' weighted residuals, and their squares, to the two rows of `moments`."""
    width = len(means)
    for dim in range(0, width, SPAN):
        mean = simd.load(means, dim, SPAN)
        first = second = simd.splat(np.float32(0), SPAN)
        for i in range(count):
            residual = simd.load(rows, members[i] * width + dim, SPAN) - mean
            weighted = residual * simd.splat_at(shares, i, SPAN)
            first, second = first + weighted, simd.fma(weighted, residual, second)
        simd.store(moments, dim, simd.load(moments, dim, SPAN) + first)
        simd.store(moments, width + dim, simd.load(moments, width + dim, SPAN) + second)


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
    width = dims + -dims % SPAN
    rows, columns = aligned_zeros(BLOCK * width).reshape(BLOCK, width), aligned_zeros(dims * PANEL)
    posteriors, tops, totals = aligned_zeros(len(constants) * STRIDE), aligned_zeros(PANEL), aligned_zeros(PANEL)
    moments, counts = aligned_zeros(clusters * 2 * width).reshape(clusters, 2, width), np.zeros(clusters)
    members, shares = np.empty(BLOCK, np.int64), aligned_zeros(BLOCK)
    padded_means = aligned_zeros(clusters * width).reshape(clusters, width)
    for k in range(clusters):
        for dim in range(dims):
            padded_means[k, dim] = means[k, dim]

    for piece in range(len(pieces)):
        for start in range(bounds[piece], bounds[piece + 1], BLOCK):
            block = x[start : min(start + BLOCK, bounds[piece + 1])]
            for first in range(0, len(block), PANEL):
                lanes, panel = min(PANEL, len(block) - first), posteriors[first:]
                for lane in range(lanes):
                    for dim in range(dims):
                        rows[first + lane, dim] = block[first + lane, dim]
                    for dim in range(dims):
                        columns[dim * PANEL + lane] = block[first + lane, dim] - origin[dim]
                greatest = _log_densities(columns, factors, constants, panel)
                total = _exponentiate(panel, clusters, greatest)
                inverse = _lanes(1) / total
                for at in range(0, clusters * STRIDE, STRIDE):
                    simd.store(panel, at, simd.load(panel, at, PANEL) * inverse)
                simd.store(tops, 0, greatest)
                simd.store(totals, 0, total)
                for lane in range(lanes):
                    log_likelihoods[start + first + lane] = (tops[lane] + common) * LOG_2 + np.log(totals[lane])
            for k in range(clusters):
                found, of_component = np.uint64(0), posteriors[k * STRIDE :]
                for row in range(len(block)):  # without a branch, which could not be predicted
                    members[found], shares[found] = row, of_component[row]
                    found += np.uint64(of_component[row] >= np.float32(LEAST_POSTERIOR))
                for i in range(found):
                    counts[k] += shares[i]
                _add_moments(rows, members, shares, np.int64(found), padded_means[k], moments[k])

        for k in range(clusters):
            count, scales, out = np.float32(counts[k]), inverse_deviations[k], pieces[piece, k]
            out[0], counts[k] = count, 0
            firsts, seconds = out[1:], out[1 + dims :]
            for dim in range(dims):
                firsts[dim], moments[k, 0, dim] = moments[k, 0, dim] * scales[dim], 0
            for dim in range(dims):
                seconds[dim], moments[k, 1, dim] = moments[k, 1, dim] * scales[dim] * scales[dim] - count, 0
