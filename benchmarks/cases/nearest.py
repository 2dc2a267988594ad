"""The two nearest centres of each point, which the ratio filter needs."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
from threadpoolctl import ThreadpoolController

from writerid_fast import kernels
from writerid_fast.kernels.runtime import threads
from writerid_fast.kernels.runtime.arrays import namespace, unwrap

from ..harness import Case, Contender, gaussian, judged, tensor

SHAPES = [(500_000, 5_000, 32), (1_000_000, 100, 64), (200_003, 1_000, 100), (50, 9, 20), (20, 100, 64)]
CHECKED_ROWS = {"cpu": 50_000, "cuda": 500_000}
ROWS_AT_ONCE = {"cpu": 1_000, "cuda": 50_000}
MOST_WRONG = {"cpu": 1e-4, "cuda": 1e-2}
"""The share of labels that a peer's expanded square, on a GPU in half precision, may cost it."""
FLOAT32_TIE = 1e-6

Inputs = tuple[Any, Any]


def make_inputs(points: int, centers: int, width: int, device: str) -> Inputs:
    return gaussian((points, width), device), gaussian((centers, width), device, seed=1)


def ours(inputs: Inputs, device: str) -> Callable[[], Any]:
    return lambda: kernels.nearest(*inputs, k=2).indices


def cdist_and_topk(inputs: Inputs, device: str) -> Callable[[], Any]:
    import torch

    x, centers = (tensor(array, device) for array in inputs)

    def search() -> Any:
        indices = x.new_empty((len(x), 2), dtype=torch.int64)
        for block, found in zip(x.split(ROWS_AT_ONCE[device]), indices.split(ROWS_AT_ONCE[device])):
            found[:] = torch.cdist(block, centers).topk(2, largest=False).indices
        return indices

    return search


def product_and_argmin(inputs: Inputs, device: str) -> Callable[[], Any]:
    """Blocks that stay in the cache, one a thread. Without AVX-512 this can beat faiss."""
    x, centers = inputs
    blas = ThreadpoolController()
    scaled, norms, rows = -2 * centers.T, (centers**2).sum(axis=1), max(128, 2**16 // len(centers))

    def search() -> Any:
        indices = np.empty((len(x), 1), np.int64)

        def search_rows(start: int, stop: int) -> None:
            for first in range(start, stop, rows):
                scores = x[first : first + rows] @ scaled
                scores += norms
                scores.argmin(axis=1, out=indices[first : first + rows, 0])

        with blas.limit(limits=1):
            threads.parallel_for(len(x), search_rows, rows)
        return indices

    return search


def faiss_search(inputs: Inputs, device: str, k: int) -> Callable[[], Any]:
    import faiss

    x, centers = inputs
    return lambda: faiss.knn(x, centers, k)[1]


def flashlib_assign(inputs: Inputs, device: str, dtype: str) -> Callable[[], Any]:
    import torch
    from flashlib.primitives.kmeans import euclid_assign_triton

    x, centers = (tensor(array, device)[None].to(getattr(torch, dtype)) for array in inputs)
    return lambda: euclid_assign_triton(x, centers).view(-1, 1)


def agreement(inputs: Inputs, indices: Any, device: str) -> str:
    """Counts the points given a centre that float64 finds farther than the right one, by more than a tie."""
    x, centers = inputs
    xp, indices, centers = namespace(x), unwrap(indices, "indices"), centers.astype("float64")
    checked, wrong = min(len(x), CHECKED_ROWS[device]), 0
    for start in range(0, checked, ROWS_AT_ONCE[device]):
        rows = slice(start, start + ROWS_AT_ONCE[device])
        block = x[rows].astype("float64")
        squares = (block**2).sum(axis=1, keepdims=True) - 2 * block @ centers.T + (centers**2).sum(axis=1)
        points, right = xp.arange(len(block)), xp.ones(len(block), bool)
        for chosen in indices[rows].T:
            right &= squares[points, chosen] <= squares.min(axis=1) * (1 + FLOAT32_TIE)
            squares[points, chosen] = xp.inf
        wrong += int((~right).sum())
    return judged(f"{wrong:,} of {checked:,} wrong", wrong <= MOST_WRONG[device] * checked)


def peers(device: str, target: float) -> list[Contender]:
    if device == "cpu":
        return [
            Contender("faiss", partial(faiss_search, k=2), target),
            Contender("faiss, nearest only", partial(faiss_search, k=1)),
            Contender("NumPy, nearest only", product_and_argmin),
        ]
    return [
        Contender("flashlib, nearest only", partial(flashlib_assign, dtype="float32"), 2),
        Contender("flashlib, nearest only, given float16", partial(flashlib_assign, dtype="float16")),
    ]


def cases(device: str) -> Iterator[Case]:
    for shape in SHAPES:
        points, centers, width = shape
        flops = 2 * points * centers * width
        yield Case(
            shape=f"{points:,} x {width}, {centers:,} centres",
            inputs=partial(make_inputs, points, centers, width, device),
            ours=ours,
            reference=Contender("torch cdist + topk", cdist_and_topk, warm_up=device == "cuda"),
            peers=peers(device, 5 if shape == SHAPES[0] else 2 if points > 1_000 else 1),
            agreement=partial(agreement, device=device),
            flops=flops if device == "cpu" else 0,
            tensor_flops=flops if device == "cuda" else 0,
            bytes_moved=points * (4 * width + 2 * (8 + 4)),
        )
