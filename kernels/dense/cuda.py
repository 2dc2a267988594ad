"""Launches dense.cu."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ..runtime import cuda
from ..runtime.arrays import Array, to_host
from .layers import SIDE, Layer, pack

_SOURCE = Path(__file__).with_name("dense.cu")
_BLOCK, _TILE, _THREADS = 64, 32, 128
_PADDING = 4  # words, which puts a fragment's eight rows in different banks


class Prepared(NamedTuple):
    arrays: list[Array]
    layers: np.int32
    pitch: np.int32


def prepare(layers: Sequence[Layer], xp: Any) -> Prepared:
    packed = pack(layers, _BLOCK)
    arrays = list(map(xp.asarray, packed))
    to_host(arrays[-1])  # waits for the uploads, which other streams may read next
    return Prepared(arrays, np.int32(len(layers)), np.int32(packed.widths.max() // 4 + _PADDING))


def run(network: Prepared, image: Array, points: Array, features: Array) -> None:
    """Without points, the image is a column of patches."""
    count, n_features = map(np.int32, features.shape)
    inputs = image, *map(np.int32, image.shape), points if len(points) else None, count
    arguments = (*network.arrays, network.layers, network.pitch, *inputs, features, n_features)
    name, shared_bytes = f"dense<{str(cuda.has_tensor_cores()).lower()}>", 2 * _TILE * 4 * int(network.pitch)
    cuda.launch(_SOURCE, name, cuda.blocks_for(len(features), _TILE), _THREADS, arguments, shared_bytes)


def crop(image: Array, points: Array, views: Array) -> None:
    cuda.launch(_SOURCE, "crop", points.size // 2, SIDE**2 // 4, (image, *map(np.int32, image.shape), points, views))
