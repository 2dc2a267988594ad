"""The update as two small products for each block of rows, with the contrast between them, all in cache.

Components lie in the vector lanes and x is broadcast, so x is read in place by both products. Rows are cut into
shares by the shape alone and the shares are added in order, so the bits do not depend on the thread count. A task is
a share and as many panels of components as stay in cache.
"""

import math
from collections.abc import Callable

import numpy as np

from ..runtime.elementary import constant
from ..runtime.jit import inline, kernel, read_only
from ..runtime.product import PANEL, TILE_ROWS, aligned_zeros, multiply_panel
from ..runtime.simd import LANES, Vector, at, lanes_of, load, put, splat, store
from ..runtime.threads import parallel_for
from .contrasts import cube, exp, logcosh
from .plain import CONTRASTS

_CUBE, _LOGCOSH = CONTRASTS.index("cube"), CONTRASTS.index("logcosh")
BLOCK_ROWS = 12 * TILE_ROWS
_RUN_ROWS = 16 * BLOCK_ROWS  # summed in float32 before they join the float64 totals
_SHARE_PRODUCTS = 1 << 23
_MAX_SHARES = 64
_MAX_TOTALS = 1 << 23
_CACHED_WEIGHTS = 1 << 15


def ica_update(x: np.ndarray, w: np.ndarray, contrast: str, alpha: float) -> np.ndarray:
    x, weights, number = read_only(x), as_panels(w), CONTRASTS.index(contrast)

    def add_sums(start: int, stop: int, panels: slice, totals: np.ndarray) -> None:
        _add_sums(x[start:stop], weights[panels], len(w) - panels.start * PANEL, number, float(alpha), totals)

    return update_from_sums(len(x), w, add_sums)


def update_from_sums(
    samples: int, w: np.ndarray, add_sums: Callable[[int, int, slice, np.ndarray], None]
) -> np.ndarray:
    """`add_sums` gets a range of rows, some panels, and their totals, which it fills as `_add_sums` does."""
    features, panels = w.shape[1], math.ceil(len(w) / PANEL)
    padded = panels * PANEL * features
    shares = max(
        1, min(samples * padded // _SHARE_PRODUCTS, samples // features // 4, _MAX_SHARES, _MAX_TOTALS // padded)
    )
    share_rows = BLOCK_ROWS * math.ceil(samples / shares / BLOCK_ROWS)
    totals = np.zeros((math.ceil(samples / share_rows), panels, features + 1, PANEL))
    step = max(1, _CACHED_WEIGHTS // (PANEL * features))
    groups = -(-panels // step)

    def work(start: int, stop: int) -> None:
        for task in range(start, stop):
            share, group = divmod(task, groups)
            some = slice(group * step, (group + 1) * step)
            add_sums(share * share_rows, min(samples, (share + 1) * share_rows), some, totals[share, some])

    parallel_for(len(totals) * groups, work)
    return _finish(totals, w, samples)


@inline
def panel_width(components: int) -> int:
    """That of a panel, given the components from it on: the last may be half as wide."""
    return PANEL if components > LANES else LANES


@kernel
def as_panels(w: np.ndarray) -> np.ndarray:
    (components, features), panels = w.shape, (len(w) + PANEL - 1) // PANEL
    weights = aligned_zeros(panels * features * PANEL, w.dtype).reshape(panels, features * PANEL)
    for component in range(components):
        panel, lane = divmod(component, PANEL)
        for feature in range(features):
            weights[panel, feature * panel_width(components - panel * PANEL) + lane] = w[component, feature]
    return weights


@inline
def contrast_at(y: Vector, contrast: int, alpha: float) -> tuple[Vector, Vector]:
    if contrast == _CUBE:
        return cube(y)
    return logcosh(y, constant(alpha, y)) if contrast == _LOGCOSH else exp(y)


@inline
def _apply_contrast(sources: np.ndarray, rows: int, contrast: int, alpha: float, zero: Vector) -> Vector:
    """Replaces the sources by g of them, and returns the sum of g'."""
    slopes, width = zero, lanes_of(zero)
    for row in range(rows):
        g, slope = contrast_at(load(sources, row * width, zero), contrast, alpha)
        store(sources, row * width, g)
        slopes += slope
    return slopes


@inline
def _add_panel(
    block: np.ndarray,
    weights: np.ndarray,
    sources: np.ndarray,
    sums: np.ndarray,
    shape: tuple[int, int],
    contrast: int,
    alpha: float,
    zero: Vector,
) -> None:
    rows, features = shape
    multiply_panel(block, (features, 1), shape, weights, sources, False, zero)
    slopes, slopes_at = _apply_contrast(sources, rows, contrast, alpha, zero), features * lanes_of(zero)
    store(sums, slopes_at, load(sums, slopes_at, zero) + slopes)
    multiply_panel(block, (1, features), (features, rows), sources, sums, True, zero)


@kernel
def _add_sums(
    x: np.ndarray, weights: np.ndarray, components: int, contrast: int, alpha: float, totals: np.ndarray
) -> None:
    """Adds to `totals` (panels, features + 1, PANEL) the sums of g(Wx) x', and in the last row those of g'(Wx)."""
    samples, features = x.shape
    flat_x, flat_totals = x.reshape(-1), totals.reshape(-1)
    sources = aligned_zeros(BLOCK_ROWS * PANEL)
    sums = aligned_zeros(totals.size)
    for start in range(0, samples, BLOCK_ROWS):
        rows = min(BLOCK_ROWS, samples - start)
        block = flat_x[start * features :]
        for panel in range(len(weights)):
            operands = block, weights[panel], sources, sums[panel * (features + 1) * PANEL :]
            if panel_width(components - panel * PANEL) == PANEL:
                _add_panel(*operands, (rows, features), contrast, alpha, splat(np.float32(0), PANEL))
            else:
                _add_panel(*operands, (rows, features), contrast, alpha, splat(np.float32(0), LANES))
        if (start + rows) % _RUN_ROWS == 0 or start + rows == samples:
            for i in range(len(sums)):
                flat_totals[i] += sums[i]
                sums[i] = 0


@kernel
def _finish(totals: np.ndarray, w: np.ndarray, samples: int) -> np.ndarray:
    total, (components, features) = totals[0], w.shape
    for share in range(1, len(totals)):
        for i in range(total.size):
            put(total, i, at(total, i) + at(totals, share * total.size + i))
    update = np.empty((components, features), np.float32)
    for component in range(components):
        panel, lane = divmod(component, PANEL)
        sums, width = total[panel], panel_width(components - panel * PANEL)
        for feature in range(features):
            weighted_slope = at(sums, features * width + lane) * w[component, feature]
            update[component, feature] = (at(sums, feature * width + lane) - weighted_slope) / samples
    return update
