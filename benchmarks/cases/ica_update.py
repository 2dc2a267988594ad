"""One fixed-point update of FastICA."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np

from writerid_fast.kernels.ica_update import ica_update
from writerid_fast.kernels.ica_update.plain import CONTRASTS, derivatives_of, plain_update
from writerid_fast.kernels.runtime.arrays import to_host

from ..harness import Case, Contender, gaussian, put, relative_error, tensor

SHAPES = {
    "cpu": [(200_000, 64), (1_000_000, 16), (50_003, 100)],
    "cuda": [(1_000_000, 64), (4_000_000, 16), (500_003, 100)],
}
TARGETS = {"cpu": 3, "cuda": 4}
CPU_BLOCK_VALUES = 1 << 18

Inputs = tuple[Any, Any]


def make_inputs(samples: int, width: int, device: str) -> Inputs:
    """Heavy-tailed sources of unit variance, and a random rotation."""
    sources = gaussian((samples, width), device) * gaussian((samples, width), device, seed=1)
    return sources, put(np.linalg.qr(gaussian((width, width), "cpu"))[0], device)


def ours(inputs: Inputs, device: str, contrast: str) -> Callable[[], Any]:
    return partial(ica_update, *inputs, contrast)


def in_torch(inputs: Inputs, device: str, contrast: str, precision: str = "highest") -> Callable[[], Any]:
    import torch

    x, w = (tensor(array, device) for array in inputs)
    blocks = x.split(CPU_BLOCK_VALUES // len(w) if device == "cpu" else len(x))

    def update() -> Any:
        torch.set_float32_matmul_precision(precision)
        moments, slopes = torch.zeros_like(w), w.new_zeros(len(w))
        for block in blocks:
            y = block @ w.T
            if contrast == "cube":
                square = y * y
                slopes += 3 * square.sum(0)
                g = square.mul_(y)
            elif contrast == "logcosh":
                g = y.tanh_()
                slopes += len(block) - (g * g).sum(0)
            else:
                bell = (y * y).mul_(-0.5).exp_()
                g = y * bell
                slopes += bell.addcmul_(y, g, value=-1).sum(0)
            moments.addmm_(g.T, block)
        torch.set_float32_matmul_precision("highest")
        return (moments - slopes[:, None] * w) / len(x)

    return update


def agreement(inputs: Inputs, result: Any, contrast: str) -> str:
    x, w = inputs
    exact = to_host(plain_update(x, w.astype(np.float64), derivatives_of(contrast, 1.0)))
    return relative_error(result, exact, 1e-4 if isinstance(x, np.ndarray) else 1e-2)


def cases(device: str) -> Iterator[Case]:
    main, *others = SHAPES[device]
    for (samples, width), contrast in [(main, each) for each in CONTRASTS] + [(shape, "logcosh") for shape in others]:
        target = TARGETS[device] * (1 if (samples, width) == main else 0.5)
        flops = 4 * samples * width**2
        reference = partial(in_torch, contrast=contrast)
        yield Case(
            shape=f"{samples:,} x {width}, {contrast}",
            inputs=partial(make_inputs, samples, width, device),
            ours=partial(ours, contrast=contrast),
            reference=Contender("torch in row blocks" if device == "cpu" else "torch", reference, target),
            peers=[Contender("torch, TF32", partial(reference, precision="high"))] if device == "cuda" else [],
            agreement=partial(agreement, contrast=contrast),
            flops=flops if device == "cpu" else 0,
            tensor_flops=2 * flops if device == "cuda" else 0,  # TF32 runs at half the rate of half precision
            bytes_moved=4 * samples * width,
        )
