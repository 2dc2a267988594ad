"""A dense network in integers, and its weights in the order in which both back ends read them."""

from collections.abc import Mapping, Sequence
from itertools import count, pairwise, takewhile
from typing import NamedTuple

import numpy as np

# dense.cu repeats these four.
SIDE = 16
SUBPIXELS = 16
MOST_ACTIVATION = 127  # Seven bits, so that AVX2's sums of two products cannot saturate.
MULTIPLE = 64
MOST_WIDTH = 960  # Sums stay under 2**24, which float32 holds exactly, and a tile fits in 64 KB of shared memory.


class Layer(NamedTuple):
    """outputs = scales * (weights @ inputs) + biases, for int8 weights (outputs, inputs) and float32 for the rest."""

    weights: np.ndarray
    scales: np.ndarray
    biases: np.ndarray


class Packed(NamedTuple):
    """All layers end to end. `widths` has the inputs' and then each layer's, rounded up to `MULTIPLE` with zeros."""

    weights: np.ndarray
    scales: np.ndarray
    biases: np.ndarray
    widths: np.ndarray


def named(layers: Sequence[Layer], network: str) -> dict[str, np.ndarray]:
    """As a model stores them, such as `size.0.weights`."""
    return {
        f"{network}.{number}.{part}": array
        for number, layer in enumerate(layers)
        for part, array in layer._asdict().items()
    }


def layers_in(arrays: Mapping[str, np.ndarray], network: str) -> list[Layer]:
    """The inverse of `named`."""
    numbers = takewhile(lambda number: f"{network}.{number}.weights" in arrays, count())
    layers = [
        Layer(*(np.asarray(arrays.get(f"{network}.{number}.{part}", ())) for part in Layer._fields))
        for number in numbers
    ]
    if not layers:
        raise ValueError(f"the weights lack the dense network {network!r}")
    return layers


def check(layers: Sequence[Layer]) -> None:
    for weights, scales, biases in layers:
        if weights.dtype != np.int8 or weights.ndim != 2 or not all(0 < side <= MOST_WIDTH for side in weights.shape):
            raise ValueError(
                f"a layer's weights must be an int8 matrix of at most {MOST_WIDTH} a side, "
                f"not {weights.dtype} {weights.shape}"
            )
        if not scales.shape == biases.shape == weights.shape[:1] or not np.isfinite([scales, biases]).all():
            raise ValueError(
                f"a layer of {len(weights)} outputs needs as many finite scales and biases, "
                f"not {scales.shape} and {biases.shape}"
            )
    shapes = [layer.weights.shape for layer in layers]
    if not shapes or shapes[0][1] % SIDE**2 or any(one[0] != other[1] for one, other in pairwise(shapes)):
        raise ValueError(f"layers must lead from whole views of {SIDE**2} pixels into each other, unlike {shapes}")


def pack(layers: Sequence[Layer], block: int) -> Packed:
    """A word holds one output's weights for four inputs. The words of `block` outputs lie side by side."""

    def padded(array: np.ndarray) -> np.ndarray:
        return np.pad(array, [(0, -side % MULTIPLE) for side in array.shape])

    words = [padded(layer.weights).copy(order="C").view(np.int32) for layer in layers]
    return Packed(
        np.concatenate([part.reshape(-1, block, part.shape[1]).swapaxes(1, 2) for part in words], axis=None),
        np.concatenate([padded(layer.scales) for layer in layers], dtype=np.float32),
        np.concatenate([padded(layer.biases) for layer in layers], dtype=np.float32),
        np.array([layers[0].weights.shape[1], *map(len, words)], np.int32),
    )
