"""The many updates of one fit, in 16-bit integers, which multiply twice as fast as floats.

White data are rounded once, into pairs of features for the first product and pairs of rows for the second. Rounding
adds noise of a millionth of their variance at most, which averages out over the rows. The work is shared as in `cpu`.
"""

from functools import partial

import numpy as np

from ..runtime import simd
from ..runtime.elementary import constant
from ..runtime.jit import inline, kernel, read_only
from ..runtime.product import PANEL, aligned_zeros, multiply_panel
from ..runtime.simd import LANES
from ..runtime.threads import parallel_for
from .cpu import BLOCK_ROWS, as_panels, contrast_at, panel_width, update_from_sums
from .plain import CONTRASTS

SCALE = 2**8
"""Of the data, which must be under `MOST_VALUE`."""
MOST_VALUE = 50
WEIGHT_SCALE = 2**15 - 1
MOST_LENGTH = 250
"""Of a row, so that its product with a unit row of weights fits in int32."""
CONTRAST_SCALE = 2**11
"""Of g, which is at most 1. Its products with a block of rows then fit too."""
_ROWS_PER_GRAIN = 2**12


def rounded_update(white: np.ndarray, contrast: str, alpha: float) -> partial[np.ndarray] | None:
    """`ica_update` on `white` for unit rows of weights. None for "cube" or for far outliers, which would overflow."""
    if contrast == "cube":
        return None
    (samples, features), white = white.shape, read_only(white)
    by_features = np.zeros((samples + samples % 2, features + features % 2), np.int16)
    by_rows = np.empty((len(by_features) // 2, features), np.int32)
    if not all(parallel_for(samples, partial(_round, white, by_features, by_rows), _ROWS_PER_GRAIN)):
        return None
    return partial(_update, by_features.view(np.int32), by_rows, samples, CONTRASTS.index(contrast), float(alpha))


@kernel
def _round(white: np.ndarray, by_features: np.ndarray, by_rows: np.ndarray, start: int, stop: int) -> bool:
    """Returns whether the rows fit."""
    features, misfits = white.shape[1], np.int64(0)
    for row in range(start, stop):
        squares = np.int64(0)
        for feature in range(features):
            value = np.int32(np.rint(white[row, feature] * np.float32(SCALE)))
            by_features[row, feature] = value
            misfits += not abs(white[row, feature]) < MOST_VALUE
            squares += value * value
        misfits += squares > (MOST_LENGTH * SCALE) ** 2
    for row in range(start, stop, 2):
        for feature in range(features):
            by_rows[row >> 1, feature] = by_features[row, feature] & 0xFFFF | by_features[row + 1, feature] << 16
    return not misfits


def _update(
    by_features: np.ndarray, by_rows: np.ndarray, samples: int, contrast: int, alpha: float, w: np.ndarray
) -> np.ndarray:
    rounded = np.zeros((len(w), 2 * by_features.shape[1]), np.int16)
    rounded[:, : w.shape[1]] = np.rint(w * WEIGHT_SCALE)
    weights = as_panels(rounded.view(np.int32))

    def add_sums(start: int, stop: int, panels: slice, totals: np.ndarray) -> None:
        rows, pairs = by_features[start:stop], by_rows[start // 2 : (stop + 1) // 2]
        _add_sums(rows, pairs, weights[panels], len(w) - panels.start * PANEL, contrast, alpha, totals)

    # The two terms of the update nearly cancel, so both must see the same weights.
    return update_from_sums(samples, rounded[:, : w.shape[1]] / np.float32(WEIGHT_SCALE), add_sums)


@inline
def _add_panel(
    blocks: tuple[np.ndarray, np.ndarray],
    weights: np.ndarray,
    room: tuple[np.ndarray, np.ndarray],
    totals: np.ndarray,
    contrast: int,
    alpha: float,
    zero: simd.Vector,
) -> None:
    (rows, pairs), (sources, sums), width = blocks, room, simd.lanes_of(zero)
    multiply_panel(rows, (rows.shape[1], 1), rows.shape, weights, sources, False, zero)
    slopes, low = constant(0, zero), zero
    for row in range(len(rows)):
        y = simd.convert(simd.load(sources, row * width, zero), np.float32) * constant(1 / SCALE / WEIGHT_SCALE, zero)
        g, slope = contrast_at(y, contrast, alpha)
        slopes += slope
        whole = simd.convert(simd.rint(g * constant(CONTRAST_SCALE, zero)), np.int32)
        low = low | whole << simd.splat(np.int32(16), zero) if row & 1 else whole & simd.splat(np.int32(0xFFFF), zero)
        simd.store(sources, (row >> 1) * width, low)
    features, unit = pairs.shape[1], simd.splat(1 / SCALE / CONTRAST_SCALE, zero)
    multiply_panel(pairs, (1, features), (features, len(pairs)), sources, sums, False, zero)
    for at in range(0, features * width, width):
        simd.store(
            totals, at, simd.fma(simd.convert(simd.load(sums, at, zero), np.float64), unit, simd.load(totals, at, zero))
        )
    simd.store(totals, features * width, simd.load(totals, features * width, zero) + simd.convert(slopes, np.float64))


@kernel
def _add_sums(
    rows: np.ndarray,
    pairs: np.ndarray,
    weights: np.ndarray,
    components: int,
    contrast: int,
    alpha: float,
    totals: np.ndarray,
) -> None:
    room = aligned_zeros(BLOCK_ROWS * PANEL, np.int32), aligned_zeros(pairs.shape[1] * PANEL, np.int32)
    for start in range(0, len(rows), BLOCK_ROWS):
        blocks = rows[start : start + BLOCK_ROWS], pairs[start // 2 : (start + BLOCK_ROWS) // 2]
        for panel in range(len(weights)):
            operands = blocks, weights[panel], room, totals[panel], contrast, alpha
            if panel_width(components - panel * PANEL) == PANEL:
                _add_panel(*operands, simd.splat(np.int32(0), PANEL))
            else:
                _add_panel(*operands, simd.splat(np.int32(0), LANES))
