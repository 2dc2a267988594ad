"""The update in array operations on blocks of rows: for any contrast, precision, shape and card."""

from collections.abc import Callable
from functools import partial

import numpy as np

from ..runtime.arrays import Array, namespace, uses_cuda

Derivatives = Callable[[Array], tuple[Array, Array]]
"""From sources (components, samples) to g of each, and the mean of g' along each row."""


def _cube(y: Array, alpha: float) -> tuple[Array, Array]:
    square = y * y
    return square * y, 3 * square.mean(axis=-1)


def _logcosh(y: Array, alpha: float) -> tuple[Array, Array]:
    g = namespace(y).tanh(alpha * y)
    return g, alpha * (1 - g * g).mean(axis=-1)


def _exp(y: Array, alpha: float) -> tuple[Array, Array]:
    bell = namespace(y).exp(-0.5 * y * y)
    g = y * bell
    return g, (bell - y * g).mean(axis=-1)


_DERIVATIVES = {"cube": _cube, "logcosh": _logcosh, "exp": _exp}
CONTRASTS = tuple(_DERIVATIVES)
"""The compiled kernels know a contrast by its position here."""


def derivatives_of(contrast: str, alpha: float) -> Derivatives:
    return partial(_DERIVATIVES[contrast], alpha=alpha)


def plain_update(x: Array, w: Array, derivatives: Derivatives, block_rows: int | None = None) -> Array:
    """Multiplies in the wider of the two precisions, and returns float64."""
    block_rows = block_rows or max(256, (1 << 24 if uses_cuda(x) else 1 << 18) // max(w.shape))
    total = namespace(x).zeros(w.shape, np.float64)
    for start in range(0, len(x), block_rows):
        block = x[start : start + block_rows]
        g, slope = derivatives(w @ block.T)
        total += g @ block
        total -= len(block) * slope.reshape(-1, 1) * w
    return total / len(x)
