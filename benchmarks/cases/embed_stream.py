"""A file of patches to a file of descriptors, both memory-mapped: ten times the patches must take no more memory.

The temporary folder needs 1.3 kB a patch.
"""

import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np

from writerid_fast.descriptors.embedder import Embedder

from ..harness import Case, Contender
from ..memory import PeakMemory
from . import embed

COUNTS = {"cpu": (100_000, 1_000_000), "cuda": (1_000_000, 10_000_000)}


def make_inputs(count: int) -> embed.Inputs:
    module, patches = embed.make_inputs(20, embed.DISTINCT)
    with tempfile.TemporaryFile() as file:  # the mapping keeps it alive
        for start in range(0, count, len(patches)):
            file.write(patches[: count - start].data)
        file.flush()
        return embed.Inputs(module, np.memmap(file, np.uint8, "r", shape=(count, 32, 32)))


def ours(inputs: embed.Inputs, device: str) -> Callable[[], Any]:
    embedder = Embedder(inputs.weights, device)
    embedder(inputs.patches[:1])

    def stream() -> tuple[np.ndarray, int | None]:
        with tempfile.TemporaryFile() as file, PeakMemory("cpu") as host:
            out = embedder(inputs.patches, np.memmap(file, np.float32, "w+", shape=(len(inputs.patches), 64)))
        return out, host.bytes

    return stream


def agreement(inputs: embed.Inputs, result: tuple[np.ndarray, int | None]) -> str:
    descriptors, host_bytes = result
    growth = "" if host_bytes is None else f"; host memory grew by {host_bytes / 1e6:.0f} MB"
    return embed.agreement(inputs, descriptors) + growth


def cases(device: str) -> Iterator[Case]:
    for count in COUNTS[device]:
        yield Case(
            shape=f"ResNet-20, {count:,} patches, file to file",
            inputs=partial(make_inputs, count),
            ours=Contender("ours", ours, warm_up=False),
            agreement=agreement,
            items=(count, "patches"),
        )
