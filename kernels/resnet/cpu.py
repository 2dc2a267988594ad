"""The network in float32, three patches a layer at a time, so that their feature maps stay in cache.

Maps are (patch, y, x, channel) with a border of zeros, and 16 channels share a vector. Every convolution gathers
`ROWS` tiles or pixels as the rows of a matrix, multiplies it by the weights, and scatters the products with the skip
connection and the next batch norm and ReLU applied. Rows never mix, so a patch's bits do not depend on its batch.
"""

from typing import Any

import numpy as np

from ..runtime import threads
from ..runtime.jit import inline, kernel
from ..runtime.simd import AVX512, fma, load, maximum, splat, splat_at, store
from .layers import SIDE, WIDTHS, Layers
from .winograd import POINTS, SPAN, TILE, VECTOR, transform_inputs, transform_outputs, transform_weights

GROUP = 3  # patches; in the last stage they have ROWS tiles
ROWS = 12
PANEL = 12 if AVX512 else 6  # rows multiplied at once: 12 registers of sums
FIRST, LAST = WIDTHS[0], WIDTHS[-1]

Packed = tuple[np.ndarray, np.ndarray, int]


def _aligned(values: np.ndarray) -> np.ndarray:
    """A float32 copy that starts on a cache line, so that no vector straddles two."""
    room = np.empty(values.size + VECTOR, np.float32)
    copy = room[-room.ctypes.data // room.itemsize % VECTOR :][: values.size]
    copy[:] = values
    return copy


def _panels(weight: np.ndarray) -> np.ndarray:
    """(outputs, inputs, y, x) as [Winograd point,] vector of outputs, depth, lane."""
    outputs, inputs = weight.shape[:2]
    matrices = transform_weights(weight) if inputs == outputs else weight.transpose(0, 2, 3, 1).reshape(1, outputs, -1)
    return matrices.reshape(len(matrices), outputs // VECTOR, VECTOR, -1).swapaxes(2, 3)


def pack(layers: Layers, xp: Any) -> Packed:
    stem, *convolutions = layers.convolutions
    weights = np.concatenate([_panels(weight) for weight in (stem / 255, *convolutions)], axis=None)
    return _aligned(weights), _aligned(np.concatenate(layers.norms, axis=None)), layers.blocks


def run(packed: Packed, patches: np.ndarray) -> np.ndarray:
    features = np.empty((len(patches), LAST), np.float32)
    patches = np.asarray(patches).view()
    patches.flags.writeable = False  # Numba would compile once for each kind

    def work(start: int, stop: int) -> None:
        maps = tuple(
            tuple(_aligned(np.zeros(GROUP * (SIDE * FIRST // width + 2) ** 2 * width, np.float32)) for _ in range(3))
            for width in WIDTHS
        )
        scratch = tuple(
            _aligned(np.zeros(size, np.float32)) for size in (ROWS * POINTS * LAST,) * 2 + (POINTS * VECTOR,)
        )
        _network(*packed, patches[start:stop], maps, scratch, features[start:stop])

    threads.parallel_for(len(patches), work, grain=4 * GROUP)
    return features


@inline
def _corner(index: int, across: int, stride: int, side: int, width: int) -> int:
    """Where a window starts in bordered maps of side x side x width, for patches of across x across windows."""
    patch, y, x = index // (across * across), index // across % across, index % across
    return ((patch * (side + 2) + stride * y) * (side + 2) + stride * x) * width


@inline
def _activate(value: Any, norm: np.ndarray, channel: int, width: int) -> Any:
    normalized = fma(value, load(norm, channel, VECTOR), load(norm, width + channel, VECTOR))
    return maximum(splat(np.float32(0), VECTOR), normalized)


@inline
def _accumulate(sums: Any, rows: np.ndarray, at: int, step: int, weight: Any) -> Any:
    return (
        fma(splat_at(rows, at, VECTOR), weight, sums[0]),
        fma(splat_at(rows, at + step, VECTOR), weight, sums[1]),
        fma(splat_at(rows, at + 2 * step, VECTOR), weight, sums[2]),
        fma(splat_at(rows, at + 3 * step, VECTOR), weight, sums[3]),
        fma(splat_at(rows, at + 4 * step, VECTOR), weight, sums[4]),
        fma(splat_at(rows, at + 5 * step, VECTOR), weight, sums[5]),
    )


@kernel
def _multiply(rows: np.ndarray, weights: np.ndarray, points: int, depth: int, width: int, products: np.ndarray) -> None:
    """(ROWS, points, depth) times a depth x width matrix for each point, to (ROWS, points, width)."""
    step, product_step = points * depth, points * width
    for point in range(points):
        for channel in range(0, width, VECTOR):
            panel = (point * width + channel) * depth
            for row in range(0, ROWS, PANEL):
                at, to = row * step + point * depth, row * product_step + point * width + channel
                zero = splat(np.float32(0), VECTOR)
                upper = lower = zero, zero, zero, zero, zero, zero
                for k in range(depth):
                    weight = load(weights, panel + k * VECTOR, VECTOR)
                    upper = _accumulate(upper, rows, at + k, step, weight)
                    if PANEL > 6:
                        lower = _accumulate(lower, rows, at + k + 6 * step, step, weight)
                for i in range(6):
                    store(products, to + i * product_step, upper[i])
                    if PANEL > 6:
                        store(products, to + (6 + i) * product_step, lower[i])


@kernel
def _stem(patches: np.ndarray, weights: np.ndarray, norm: np.ndarray, skip: np.ndarray, active: np.ndarray) -> None:
    pitch = SIDE + 2
    grey = np.zeros((pitch, pitch), np.float32)
    for patch in range(len(patches)):
        for y in range(SIDE):
            for x in range(SIDE):
                grey[y + 1, x + 1] = patches[patch, y, x]
        for y in range(SIDE):
            for x in range(SIDE):
                value = splat(np.float32(0), VECTOR)
                for tap in range(9):
                    pixel = splat_at(grey, (y + tap // 3) * pitch + x + tap % 3, VECTOR)
                    value = fma(pixel, load(weights, tap * VECTOR, VECTOR), value)
                to = ((patch * pitch + y + 1) * pitch + x + 1) * FIRST
                store(skip, to, value)
                store(active, to, _activate(value, norm, 0, FIRST))


@kernel
def _downsample(
    source: np.ndarray, weights: np.ndarray, taps: int, width: int, norm: np.ndarray, target: np.ndarray, scratch: Any
) -> None:
    """A convolution of stride 2 to `width` channels: the 1 x 1 projection as it is, the 3 x 3 one activated."""
    rows, products, _ = scratch
    side, inputs = SIDE * FIRST // width, width // 2
    source_pitch, line = (2 * side + 2) * inputs, taps * inputs
    centring = (1 - taps // 2) * (source_pitch + inputs)
    for first in range(0, GROUP * side * side, ROWS):
        for row in range(ROWS):
            at = _corner(first + row, side, 2, 2 * side, inputs) + centring
            for y in range(taps):
                for k in range(0, line, VECTOR):
                    store(rows, (row * taps + y) * line + k, load(source, at + y * source_pitch + k, VECTOR))
        _multiply(rows, weights, np.intp(1), taps * line, width, products)
        for row in range(ROWS):
            to = _corner(first + row, side, 1, side, width) + (side + 3) * width
            for channel in range(0, width, VECTOR):
                value = load(products, row * width + channel, VECTOR)
                store(target, to + channel, value if taps == 1 else _activate(value, norm, channel, width))


@kernel
def _convolve(
    source: np.ndarray,
    weights: np.ndarray,
    width: int,
    skip: np.ndarray,
    norm: np.ndarray,
    target: np.ndarray,
    scratch: Any,
) -> None:
    """target = relu(norm(convolution(source) + skip)), leaving the sum in `skip` unless that is empty."""
    rows, products, halfway = scratch
    side = SIDE * FIRST // width
    across, pitch = side // TILE, (side + 2) * width
    for first in range(0, GROUP * across * across, ROWS):
        for row in range(ROWS):
            corner = _corner(first + row, across, TILE, side, width)
            for channel in range(0, width, VECTOR):
                for x in range(SPAN):
                    transform_inputs(source, corner + x * width + channel, pitch, halfway, x * VECTOR, SPAN * VECTOR)
                for y in range(SPAN):
                    to = (row * POINTS + y * SPAN) * width + channel
                    transform_inputs(halfway, y * SPAN * VECTOR, VECTOR, rows, to, width)
        _multiply(rows, weights, np.intp(POINTS), width, width, products)
        for row in range(ROWS):
            corner = _corner(first + row, across, TILE, side, width) + pitch + width
            for channel in range(0, width, VECTOR):
                for x in range(SPAN):
                    line = transform_outputs(products, (row * POINTS + x) * width + channel, SPAN * width)
                    for y in range(TILE):
                        store(halfway, (y * SPAN + x) * VECTOR, line[y])
                for y in range(TILE):
                    line = transform_outputs(halfway, y * SPAN * VECTOR, VECTOR)
                    for x in range(TILE):
                        value, to = line[x], corner + y * pitch + x * width + channel
                        if len(skip):
                            value += load(skip, to, VECTOR)
                            store(skip, to, value)
                        store(target, to, _activate(value, norm, channel, width))


@inline
def _average(active: np.ndarray, features: np.ndarray) -> None:
    side = SIDE * FIRST // LAST
    cells = (side + 2) ** 2
    for patch in range(len(features)):
        for channel in range(0, LAST, VECTOR):
            total = splat(np.float32(0), VECTOR)
            for cell in range(patch * cells, (patch + 1) * cells):
                total += load(active, cell * LAST + channel, VECTOR)
            store(features, patch * LAST + channel, total / splat(np.float32(side * side), VECTOR))


@kernel
def _network(
    all_weights: np.ndarray,
    all_norms: np.ndarray,
    blocks: int,
    patches: np.ndarray,
    maps: Any,
    scratch: Any,
    features: np.ndarray,
) -> None:
    for first in range(0, len(patches), GROUP):
        skip, active, hidden = maps[0]
        _stem(patches[first : first + GROUP], all_weights, all_norms, skip, active)
        weights, norms = all_weights[9 * FIRST :], all_norms[2 * FIRST :]
        for stage in range(len(maps)):
            width, narrower = FIRST << stage, active
            skip, active, hidden = maps[stage]
            for block in range(blocks):
                if stage > 0 and block == 0:
                    tap = width * width // 2
                    _downsample(narrower, weights, np.intp(1), width, norms, skip, scratch)
                    _downsample(narrower, weights[tap:], np.intp(3), width, norms, hidden, scratch)
                    weights = weights[(1 + 9) * tap :]
                else:
                    _convolve(active, weights, width, skip[:0], norms, hidden, scratch)
                    weights = weights[POINTS * width * width :]
                _convolve(hidden, weights, width, skip, norms[2 * width :], active, scratch)
                weights, norms = weights[POINTS * width * width :], norms[4 * width :]
        _average(active, features[first : first + GROUP])
