"""`Whitening.transform`: centring, projecting and normalising."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np

import writerid_fast as wf
from writerid_fast.kernels.runtime.arrays import to_host

from ..harness import Case, Contender, gaussian, put, relative_error, tensor

SHAPES = [(200, 12_800), (50_000, 96), (50_000, 17), (4_000, 768)]
Inputs = tuple[Any, Any]


def make_inputs(shape: tuple[int, int], device: str) -> Inputs:
    return gaussian(shape, device), wf.Whitening(device=device).fit(gaussian(shape, device, seed=1))


def ours(inputs: Inputs, device: str) -> Callable[[], Any]:
    return partial(inputs[1].transform, inputs[0])


def whitened(x: Any, mean: Any, components: Any) -> Any:
    rows = (x - mean) @ components.T
    rows /= (rows[:, None] @ rows[:, :, None])[:, 0] ** 0.5
    return rows


def in_arrays(inputs: Inputs, device: str) -> Callable[[], Any]:
    x, fitted = inputs
    return partial(whitened, x, put(fitted.mean_, device), put(fitted.components_, device))


def in_torch(inputs: Inputs, device: str) -> Callable[[], Any]:
    from torch.nn.functional import normalize

    x, mean, components = (tensor(array, device) for array in (inputs[0], inputs[1].mean_, inputs[1].components_))
    return lambda: normalize((x - mean) @ components.T)


def agreement(inputs: Inputs, result: Any) -> str:
    x, fitted = inputs
    return relative_error(result, whitened(to_host(x).astype(np.float64), fitted.mean_, fitted.components_))


def cases(device: str) -> Iterator[Case]:
    for shape in SHAPES:
        yield Case(
            shape="{:,} x {:,}".format(*shape),
            inputs=partial(make_inputs, shape, device),
            ours=ours,
            peers=[Contender("NumPy" if device == "cpu" else "CuPy", in_arrays, 1), Contender("torch", in_torch, 1)],
            agreement=agreement,
        )
