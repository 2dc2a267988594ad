"""Standardising grey patches into bytes."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np

from writerid_fast import kernels
from writerid_fast.kernels.runtime.arrays import to_host
from writerid_fast.kernels.standardize import DEVIATION, MEAN

from ..harness import Case, Contender, judged, put, tensor

COUNTS = [50_000, 4_000, 200_000]
CHECKED_ROWS = 256


def make_inputs(count: int, device: str) -> Any:
    return put(np.random.default_rng(0).integers(60, 220, (count, 32, 32), np.uint8), device)


def ours(patches: Any, device: str) -> Callable[[], Any]:
    return partial(kernels.standardize_patches, patches)


def standardize_in_torch(patches: Any) -> Any:
    levels = patches.flatten(1).float()
    z = (levels - levels.mean(1, keepdim=True)) / levels.std(1, correction=0, keepdim=True).clamp_min(1)
    return (MEAN + DEVIATION * z).round().clamp(0, 255).byte().view_as(patches)


def eager(patches: Any, device: str) -> Callable[[], Any]:
    return partial(standardize_in_torch, tensor(patches, device))


def compiled(patches: Any, device: str) -> Callable[[], Any]:
    import torch

    return partial(torch.compile(standardize_in_torch, dynamic=False), tensor(patches, device))


def agreement(patches: Any, result: Any) -> str:
    given, got = (to_host(array[-CHECKED_ROWS:]).astype(np.float64) for array in (patches, result))
    z = (given - given.mean(axis=(1, 2), keepdims=True)) / given.std(axis=(1, 2), keepdims=True).clip(1)
    error = abs(got - (MEAN + DEVIATION * z).clip(0, 255)).max()
    return judged(f"within {error:.2f} grey levels", error <= 1)


def cases(device: str) -> Iterator[Case]:
    for count in COUNTS:
        yield Case(
            shape=f"{count:,} patches",
            inputs=partial(make_inputs, count, device),
            ours=ours,
            reference=Contender("torch", eager, 2),
            peers=[Contender("torch.compile", compiled, 2)],
            agreement=agreement,
            bytes_moved=2 * 1024 * count,
            items=(count, "patches"),
        )
