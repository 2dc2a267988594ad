"""The iteration on one thread: at these sizes, waking the linear algebra library's pool costs more than it saves."""

import math

import numpy as np

from ..runtime.jit import inline, kernel
from ..runtime.product import PANEL, aligned_zeros, multiply_panel
from ..runtime.simd import fma, load, splat, store, total
from .plain import plain_decorrelate
from .schedule import CLOSE, FAR, GUESS, MAX_STEPS, SPENT

_MAX_SIZE = 192


def decorrelate(w: np.ndarray) -> np.ndarray:
    return _iterate(w) if len(w) <= _MAX_SIZE else plain_decorrelate(w).astype(np.float32)


@inline
def _join(panels: np.ndarray, rows: np.ndarray) -> None:
    for panel in range(len(panels)):
        for row in range(len(rows)):
            store(rows, row * rows.shape[1] + panel * PANEL, load(panels[panel], row * PANEL, PANEL))


@inline
def _squared_norm(panels: np.ndarray) -> float:
    squares = splat(np.float32(0), PANEL)
    for at in range(0, panels.size, PANEL):
        values = load(panels, at, PANEL)
        squares = fma(values, values, squares)
    return total(squares)


@inline
def _add_to_diagonal(panels: np.ndarray, size: int, value: float) -> None:
    for i in range(size):
        panels[i // PANEL, i * PANEL + i % PANEL] += value


@kernel
def _iterate(w: np.ndarray) -> np.ndarray:
    """Steps by X <- X (3 a I - a³ X'X) / 2, the same matrix, so that X is the left operand twice and stays in rows."""
    size = len(w)
    count = (size + PANEL - 1) // PANEL
    pitch = count * PANEL
    flat = aligned_zeros(size * pitch)
    rows = flat.reshape(size, pitch)
    x = aligned_zeros(size * pitch).reshape(count, size * PANEL)
    factor = aligned_zeros(size * pitch).reshape(count, size * PANEL)

    largest = np.float32(1e-37)
    for value in w.flat:
        largest = max(largest, abs(value))
    for row in range(size):
        for column in range(size):
            x[column // PANEL, row * PANEL + column % PANEL] = w[row, column] / largest
    _join(x, rows)

    low = GUESS
    for step in range(MAX_STEPS):
        for panel in range(count):
            multiply_panel(flat, (1, pitch), (size, size), x[panel], factor[panel], False, splat(np.float32(0), PANEL))
        shift = 1.0 if step else 0.0
        _add_to_diagonal(factor, size, -shift)
        norm = math.sqrt(_squared_norm(factor))

        if step and low > SPENT and norm > FAR:
            low = GUESS
        if step and norm < 1:
            low = max(low, math.sqrt(1 - norm))
        gain = math.sqrt(3 / (1 + low + low**2))
        low = gain * low * (3 - (gain * low) ** 2) / 2
        if step == 0:  # the norm of X'X bounds its eigenvalues
            gain /= math.sqrt(max(norm, 1.0))

        scale = splat(np.float32(-(gain**3) / 2), PANEL)
        for at in range(0, factor.size, PANEL):
            store(factor, at, load(factor, at, PANEL) * scale)
        _add_to_diagonal(factor, size, gain * (3 - shift * gain**2) / 2)
        for panel in range(count):
            multiply_panel(flat, (pitch, 1), (size, size), factor[panel], x[panel], False, splat(np.float32(0), PANEL))
        _join(x, rows)
        if step and not norm > CLOSE:
            break
    return rows[:, :size].copy()
