"""Packs a network as tensor-core fragments and launches its three stages."""

from pathlib import Path
from typing import Any

import numpy as np

from ..runtime import cuda
from ..runtime.arrays import Array, namespace, to_host
from .layers import WIDTHS, Layers

SOURCE = Path(__file__).with_name("resnet.cu")
THREADS = 128
GROUP = 4  # patches in a block of the last stage
PATCHES_PER_MULTIPROCESSOR = 48  # in one launch: whole waves of blocks in every stage
HANDOVER_HALVES = (16 * 16 * 32, 8 * 8 * 64)  # in a patch's feature maps, in the second and third stage

Stage = tuple[Array, Array, np.int32]


def _fragments(weight: np.ndarray) -> np.ndarray:
    """(outputs, inputs, y, x) as B operands of mma.m16n8k16, in the order of `Parameters::weights`."""
    outputs, inputs, taps, _ = weight.shape
    pairs = min(outputs, 32) // 16
    split = weight.reshape(-1, pairs, 2, 8, inputs // 16, 2, 4, 2, taps, taps)
    # group, pair, octet, lane / 4; slice, register, lane % 4, element; y, x
    return np.einsum("gpomsrleyx->gxsypmlore", split).ravel()


def _stem_fragments(weight: np.ndarray) -> np.ndarray:
    """The 3 x 3 taps as 16 input channels, for pixels that the kernel divides by 256."""
    window = np.pad(weight[:, 0] * (256 / 255), ((0, 0), (0, 1), (0, 1)))
    return _fragments(window.reshape(-1, 4, 2, 2).swapaxes(1, 2).reshape(-1, 16, 1, 1))


def pack(layers: Layers, xp: Any) -> list[Stage]:
    """A layer belongs to the stage that holds its input, which the count of input channels tells."""
    stem, *convolutions = layers.convolutions
    stages = []
    for width in WIDTHS:
        weights = [_stem_fragments(stem)] if width == WIDTHS[0] else []
        weights += [_fragments(weight) for weight in convolutions if weight.shape[1] == width]
        norms = [norm.reshape(2, -1, 2).swapaxes(0, 1) for norm in layers.norms if norm.shape[1] == width]
        with np.errstate(over="ignore"):  # an infinite weight shows in the features, which are then redone
            on_device = [xp.asarray(np.concatenate(parts, axis=None).astype(np.float16)) for parts in (weights, norms)]
        stages.append((on_device[0], on_device[1], np.int32(layers.blocks)))
    to_host(stages[-1][1])  # waits for the uploads, which other streams may read next
    return stages


def run(stages: list[Stage], patches: Array) -> Array:
    xp = namespace(patches)
    features = xp.empty((len(patches), WIDTHS[-1]), np.float32)
    step = PATCHES_PER_MULTIPROCESSOR * cuda.multiprocessors()
    room = GROUP * cuda.blocks_for(min(step, len(patches)), GROUP)
    second, third = ([xp.empty((room, halves), np.float16) for _ in range(2)] for halves in HANDOVER_HALVES)
    for start in range(0, len(patches), step):
        batch, out = patches[start : start + step], features[start : start + step]
        count, groups = np.int32(len(batch)), cuda.blocks_for(len(batch), GROUP)
        cuda.launch(SOURCE, "first_stage", 4 * groups, THREADS, (*stages[0], batch, count, *second))
        cuda.launch(SOURCE, "second_stage", 2 * groups, THREADS, (*stages[1], *second, *third))
        cuda.launch(SOURCE, "third_stage", groups, THREADS, (*stages[2], *third, out, count))
    return features
