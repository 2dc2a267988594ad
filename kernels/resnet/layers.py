"""Reads a ResNet's state dict into the layers that both back ends evaluate."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from ..runtime.arrays import require_finite

SIDE = 32
WIDTHS = (16, 32, 64)
EPSILON = 1e-5  # of torch's batch norm


@dataclass(frozen=True)
class Layers:
    """A network in float64, in the order of use: the stem, then for each block [projection,] conv1, conv2."""

    blocks: int
    """Residual blocks a stage."""
    convolutions: list[np.ndarray]
    """Each (outputs, inputs, y, x)."""
    norms: list[np.ndarray]
    """Each (2, channels), scales and shifts: two a block, then the one before pooling."""


def fold(weights: Mapping[str, np.ndarray]) -> Layers:
    """Turns batch norms into a scale and a shift, and rescales channels so that all sums are of order 1.

    A batch norm undoes any factor on the channels that it reads, so training leaves their size free to drift out of
    the range of half precision. Dividing it out here does not change the function.
    """

    def read(name: str, *shape: int) -> np.ndarray:
        if name not in weights:
            raise ValueError(f"the weights are not those of a ResNet of depth 6n + 2: {name!r} is missing")
        array = np.asarray(weights[name], np.float64)
        if array.shape != shape:
            raise ValueError(f"weight {name!r} must have shape {shape}, not {array.shape}")
        require_finite(array, f"weight {name!r}")
        return array

    def spread(norm: str, width: int) -> np.ndarray:
        variance = read(f"{norm}.running_var", width)
        if variance.min() < 0:
            raise ValueError(f"weight '{norm}.running_var' must not be negative, but holds {variance.min()}")
        return np.sqrt(variance + EPSILON)

    def size(norm: str, width: int) -> np.ndarray:
        return np.hypot(read(f"{norm}.running_mean", width), spread(norm, width))

    def add_norm(name: str, sizes: np.ndarray) -> None:
        width = len(sizes)
        scale = read(f"{name}.weight", width) / spread(name, width)
        shift = read(f"{name}.bias", width) - scale * read(f"{name}.running_mean", width)
        layers.norms.append(np.stack([scale * sizes, shift]))

    def add_convolution(name: str, inputs: int, taps: int, sizes: np.ndarray) -> None:
        layers.convolutions.append(read(f"{name}.weight", len(sizes), inputs, taps, taps) / sizes[:, None, None, None])

    found = len({name.split(".")[1] for name in weights if name.startswith("blocks.")})
    layers = Layers(max(1, -(-found // len(WIDTHS))), [], [])
    entry_norms = [*(f"blocks.{block}.bn1" for block in range(len(WIDTHS) * layers.blocks)), "bn"]
    skip = np.empty(0)
    for stage, width in enumerate(WIDTHS):
        blocks = range(stage * layers.blocks, (stage + 1) * layers.blocks)
        stage_skip = np.max([size(entry_norms[block + 1], width) for block in blocks], axis=0)
        if stage == 0:
            skip = np.maximum(stage_skip, size(entry_norms[0], width))
            add_convolution("stem", 1, 3, skip)
        for block in blocks:
            name, inputs = f"blocks.{block}", len(skip)
            add_norm(f"{name}.bn1", skip)
            if inputs != width:
                skip = stage_skip
                add_convolution(f"{name}.project", inputs, 1, skip)
            hidden = size(f"{name}.bn2", width)
            add_convolution(f"{name}.conv1", inputs, 3, hidden)
            add_norm(f"{name}.bn2", hidden)
            add_convolution(f"{name}.conv2", width, 3, skip)
    add_norm("bn", skip)
    return layers
