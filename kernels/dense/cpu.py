"""A thread takes a tile of points through all layers, between two buffers that stay in its cache.

Outputs lie in the vector lanes. A step multiplies four inputs of each of four points by one block of outputs' weights.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ..runtime import simd
from ..runtime.jit import inline, kernel, part, read_only
from ..runtime.threads import parallel_for
from .layers import MOST_ACTIVATION, MULTIPLE, SIDE, SUBPIXELS, Layer, Packed, pack

BLOCK = 64 if simd.AVX512 else 16  # Four points' sums then take half of the registers.
TILE = 32
AREA = SIDE * SIDE
_CACHE_LINE = 64
_POINTS_PER_GRAIN = 8 * TILE


def prepare(layers: Sequence[Layer], xp: Any) -> Packed:
    packed = pack(layers, BLOCK)
    weights = _aligned(packed.weights.nbytes).view(np.int32)
    weights[:] = packed.weights
    return packed._replace(weights=weights)


def run(network: Packed, image: np.ndarray, points: np.ndarray, features: np.ndarray) -> None:
    """Without points, the image is a column of patches."""
    image, points = read_only(image), read_only(points)
    pitch = int(network.widths.max()) + _CACHE_LINE  # Rows a power of two apart would share a set of the cache.

    def work(first: int, last: int) -> None:
        _run(*network, image, points, features, _aligned(2 * TILE * pitch), np.empty(AREA * 4, np.uint8), first, last)

    parallel_for(len(features), work, _POINTS_PER_GRAIN)


def crop(image: np.ndarray, points: np.ndarray, views: np.ndarray) -> None:
    _crop(read_only(image), read_only(points), views.reshape(-1), np.empty(AREA * 4, np.uint8))


def _aligned(size: int) -> np.ndarray:
    spare = np.zeros(size + _CACHE_LINE, np.uint8)
    return spare[-spare.ctypes.data % _CACHE_LINE :][:size]


@inline
def _words(value: int) -> simd.Vector:
    return simd.splat(np.uint16(value), SIDE)


@inline
def _blend_along(source: np.ndarray, at: int, share: int) -> simd.Vector:
    left, right = simd.load(source, at, SIDE), simd.load(source, at + 1, SIDE)
    return simd.convert(left, np.uint16) * _words(SUBPIXELS - share) + simd.convert(right, np.uint16) * _words(share)


@inline
def _blend(source: np.ndarray, at: int, pitch: int, x_share: int, y_share: int, target: np.ndarray, to: int) -> None:
    above = _blend_along(source, at, x_share)
    for row in range(SIDE):
        below = _blend_along(source, at + (row + 1) * pitch, x_share)
        greys = (above * _words(SUBPIXELS - y_share) + below * _words(y_share) + _words(128)) >> _words(8)
        simd.store(target, to + row * SIDE, simd.convert(greys, np.uint8))
        above = below


@inline
def _view(image: np.ndarray, points: np.ndarray, view: int, window: np.ndarray, target: np.ndarray, to: int) -> None:
    height, width = image.shape
    x = int(np.rint(simd.at(points, 2 * view) * SUBPIXELS))
    y = int(np.rint(simd.at(points, 2 * view + 1) * SUBPIXELS))
    left, top, x_share, y_share = x // SUBPIXELS - SIDE // 2, y // SUBPIXELS - SIDE // 2, x % SUBPIXELS, y % SUBPIXELS
    if 0 <= left < width - SIDE and 0 <= top < height - SIDE:
        _blend(image, top * width + left, width, x_share, y_share, target, to)
        return
    for row in range(SIDE + 1):
        simd.store(window, row * 2 * SIDE, simd.splat(np.uint8(255), 32))
        if 0 <= top + row < height:
            for column in range(max(0, -left), min(SIDE + 1, width - left)):
                simd.put(window, row * 2 * SIDE + column, simd.at(image, (top + row) * width + left + column))
    _blend(window, np.int64(0), np.int64(2 * SIDE), x_share, y_share, target, to)


@part
def _halve(patches: np.ndarray, patch: int, target: np.ndarray, to: int) -> None:
    for row in range(SIDE):
        at = (patch * SIDE + row) * 4 * SIDE
        above, below = simd.load_pairs(patches, at, SIDE), simd.load_pairs(patches, at + 2 * SIDE, SIDE)
        sums = (above & _words(255)) + (above >> _words(8)) + (below & _words(255)) + (below >> _words(8))
        simd.store(target, to + row * SIDE, simd.convert((sums + _words(2)) >> _words(2), np.uint8))


@kernel
def _crop(image: np.ndarray, points: np.ndarray, views: np.ndarray, window: np.ndarray) -> None:
    for view in range(views.size // AREA):
        _view(image, points, view, window, views, view * AREA)


@part
def _activate(outputs: simd.Vector, target: np.ndarray, to: int) -> None:
    least, most = simd.splat(np.float32(0), BLOCK), simd.splat(np.float32(MOST_ACTIVATION), BLOCK)
    whole = simd.convert(simd.rint(simd.minimum(simd.maximum(outputs, least), most)), np.int32)
    simd.store(target, to, simd.convert(whole, np.uint8))


@kernel
def _run(
    weights: np.ndarray,
    scales: np.ndarray,
    biases: np.ndarray,
    widths: np.ndarray,
    image: np.ndarray,
    points: np.ndarray,
    features: np.ndarray,
    buffers: np.ndarray,
    window: np.ndarray,
    first: int,
    last: int,
) -> None:
    pitch, views, n_features = len(buffers) // (2 * TILE), points.shape[1], features.shape[1]
    sums, spare = np.empty(TILE * BLOCK, np.int32), np.empty(BLOCK, np.float32)
    for start in range(first, last, TILE):
        rows, source, target = min(TILE, last - start), 0, TILE * pitch
        for row in range(rows):
            if len(points):
                for view in range(views):
                    _view(image, points, (start + row) * views + view, window, buffers, row * pitch + view * AREA)
            else:
                _halve(image, start + row, buffers, row * pitch)
        for row in range(rows):
            for at in range(row * pitch, row * pitch + views * AREA, MULTIPLE):
                inks = simd.splat(np.uint8(255), MULTIPLE) - simd.load(buffers, at, MULTIPLE)
                simd.store(buffers, at, inks >> simd.splat(np.uint8(1), MULTIPLE))

        block_at, unit = 0, 0
        for layer in range(1, len(widths)):
            quads, is_last = simd.at(widths, layer - 1) // 4, layer == len(widths) - 1
            for column in range(0, n_features if is_last else simd.at(widths, layer), BLOCK):
                for row in range(0, rows, 4):
                    a = b = c = d = simd.splat(np.int32(0), BLOCK)
                    for quad in range(quads):
                        some, at = simd.load(weights, block_at + quad * BLOCK, BLOCK), source + row * pitch + 4 * quad
                        a = simd.add_dot_quads(a, simd.splat_quad(buffers, at, BLOCK), some)
                        b = simd.add_dot_quads(b, simd.splat_quad(buffers, at + pitch, BLOCK), some)
                        c = simd.add_dot_quads(c, simd.splat_quad(buffers, at + 2 * pitch, BLOCK), some)
                        d = simd.add_dot_quads(d, simd.splat_quad(buffers, at + 3 * pitch, BLOCK), some)
                    simd.store(sums, row * BLOCK, a)
                    simd.store(sums, (row + 1) * BLOCK, b)
                    simd.store(sums, (row + 2) * BLOCK, c)
                    simd.store(sums, (row + 3) * BLOCK, d)
                scale, bias = simd.load(scales, unit, BLOCK), simd.load(biases, unit, BLOCK)
                for row in range(rows):
                    outputs = simd.fma(simd.convert(simd.load(sums, row * BLOCK, BLOCK), np.float32), scale, bias)
                    to = (start + row) * n_features + column
                    if not is_last:
                        _activate(outputs, buffers, target + row * pitch + column)
                    elif column + BLOCK <= n_features:
                        simd.store(features, to, outputs)
                    else:
                        simd.store(spare, 0, outputs)
                        for lane in range(n_features - column):
                            simd.put(features, to + lane, simd.at(spare, lane))
                block_at, unit = block_at + quads * BLOCK, unit + BLOCK
            source, target = target, source
