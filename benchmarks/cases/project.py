"""`kernels.project` beside BLAS, which does not keep a row's bits from batch to batch."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np

from writerid_fast import kernels

from ..harness import Case, Contender, relative_error, tensor
from .nearest import Inputs, make_inputs

# Rows, width and components.
SHAPES = [(16, 12_800, 256), (1, 12_800, 256), (100_000, 128, 32), (100_000, 17, 17), (3_000, 700, 300), (2, 100, 10)]


def ours(inputs: Inputs, device: str) -> Callable[[], Any]:
    return partial(kernels.project, *inputs)


def in_arrays(inputs: Inputs, device: str) -> Callable[[], Any]:
    x, components = inputs
    return lambda: x @ components.T


def in_torch(inputs: Inputs, device: str) -> Callable[[], Any]:
    return in_arrays((tensor(inputs[0], device), tensor(inputs[1], device)), device)


def agreement(inputs: Inputs, result: Any) -> str:
    return relative_error(result, inputs[0].astype(np.float64) @ inputs[1].T)


def cases(device: str) -> Iterator[Case]:
    for rows, width, components in SHAPES:
        yield Case(
            shape=f"{rows:,} x {width:,} onto {components}",
            inputs=partial(make_inputs, rows, components, width, device),
            ours=ours,
            peers=[Contender("NumPy" if device == "cpu" else "CuPy", in_arrays, 1), Contender("torch", in_torch, 1)],
            agreement=agreement,
            flops=2 * rows * width * components,
        )
