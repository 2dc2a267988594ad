"""The transforms of Winograd's F(4 x 4, 3 x 3) (Lavin and Gray 2016), for 16 channels in the vector lanes.

A 4 x 4 tile of a 3 x 3 convolution is A'[(G g G') * (B' d B)]A for its 6 x 6 inputs d: 36 products in place of 144.
"""

from typing import Any

import numpy as np

from ..runtime.jit import inline
from ..runtime.simd import fma, load, splat, store

VECTOR = 16
TILE = 4
SPAN = 6
POINTS = SPAN * SPAN

_G = np.array([[6, 0, 0], [-4, -4, -4], [-4, 4, -4], [1, 2, 4], [1, -2, 4], [0, 0, 24]]) / 24


def transform_weights(weight: np.ndarray) -> np.ndarray:
    """G g G': (outputs, inputs, 3, 3) to (36, outputs, inputs)."""
    return (_G @ weight @ _G.T).transpose(2, 3, 0, 1).reshape(POINTS, *weight.shape[:2])


@inline
def _add_scaled(base: Any, factor: int, term: Any) -> Any:
    return fma(splat(np.float32(factor), VECTOR), term, base)


@inline
def _load_line(source: np.ndarray, at: int, step: int) -> Any:
    return (
        load(source, at, VECTOR),
        load(source, at + step, VECTOR),
        load(source, at + 2 * step, VECTOR),
        load(source, at + 3 * step, VECTOR),
        load(source, at + 4 * step, VECTOR),
        load(source, at + 5 * step, VECTOR),
    )


@inline
def transform_inputs(source: np.ndarray, at: int, step: int, target: np.ndarray, to: int, target_step: int) -> None:
    """B' along one line of six vectors."""
    d0, d1, d2, d3, d4, d5 = _load_line(source, at, step)
    even, odd = _add_scaled(d4, -4, d2), _add_scaled(d3, -4, d1)
    store(target, to + target_step, even + odd)
    store(target, to + 2 * target_step, even - odd)
    even, odd = d4 - d2, d3 - d1
    store(target, to, _add_scaled(even, 4, d0 - d2))
    store(target, to + 3 * target_step, _add_scaled(even, 2, odd))
    store(target, to + 4 * target_step, _add_scaled(even, -2, odd))
    store(target, to + 5 * target_step, _add_scaled(d5 - d3, -4, odd))


@inline
def transform_outputs(source: np.ndarray, at: int, step: int) -> Any:
    """A' along one line of six vectors, giving four."""
    m0, m1, m2, m3, m4, m5 = _load_line(source, at, step)
    near_sum, near_gap, far_sum, far_gap = m1 + m2, m1 - m2, m3 + m4, m3 - m4
    return (
        m0 + near_sum + far_sum,
        _add_scaled(near_gap, 2, far_gap),
        _add_scaled(near_sum, 4, far_sum),
        _add_scaled(near_gap + m5, 8, far_gap),
    )
