"""Signed square root and L2 normalisation, which at best cost as much as a copy."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np

from writerid_fast import kernels
from writerid_fast.kernels.runtime.arrays import to_host

from ..harness import Case, Contender, gaussian, relative_error, tensor
from ..limits import copy_into

SHAPES = [(4_096, 32_000), (20_000, 6_400), (1_000_003, 100)]
CHECKED_ROWS = 64


def ours(vectors: Any, device: str) -> Callable[[], Any]:
    return lambda: kernels.power_normalize(vectors)


def normalize_in_torch(vectors: Any) -> Any:
    roots = vectors.sign() * vectors.abs().sqrt()
    return roots / roots.norm(dim=-1, keepdim=True).clamp_min(1e-12)


def eager(vectors: Any, device: str) -> Callable[[], Any]:
    return partial(normalize_in_torch, tensor(vectors, device))


def compiled(vectors: Any, device: str) -> Callable[[], Any]:
    import torch

    return partial(torch.compile(normalize_in_torch, dynamic=False), tensor(vectors, device))


def copy(vectors: Any, device: str) -> Callable[[], Any]:
    """Into new memory, as every other contender writes."""
    return tensor(vectors, device).clone if device == "cuda" else lambda: copy_into(np.empty_like(vectors), vectors)


def agreement(vectors: Any, result: Any) -> str:
    given, got = (to_host(array[-CHECKED_ROWS:]).astype(np.float64) for array in (vectors, result))
    exact = np.sign(given) * np.sqrt(np.abs(given) / np.abs(given).sum(axis=1, keepdims=True))
    return relative_error(got, exact)


def cases(device: str) -> Iterator[Case]:
    for rows, width in SHAPES:
        yield Case(
            shape=f"{rows:,} x {width:,}",
            inputs=partial(gaussian, (rows, width), device),
            ours=ours,
            reference=Contender("torch", eager),
            peers=[Contender("a copy", copy, alike=False), Contender("torch.compile", compiled)],
            agreement=agreement,
            bytes_moved=2 * 4 * rows * width,
        )
