"""Patches to descriptors: the `Embedder` behind `model.embed`, beside the same network in torch."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from writerid_fast.descriptors.embedder import Embedder
from writerid_fast.kernels.runtime.devices import resolve

from ..harness import Case, Contender, put, relative_error, tensor

# Depth and patches. The counts on a GPU are multiples of torch's batch, so that it compiles one shape.
SHAPES = {"cpu": [(20, 4_096), (8, 8_192), (56, 1_024)], "cuda": [(20, 1_048_576), (8, 524_288), (56, 8_192)]}
TORCH_BATCH = {"cpu": 128, "cuda": 8_192}
CHECKED = 64
DISTINCT = 4_096


class Inputs(NamedTuple):
    module: Any
    patches: np.ndarray

    @property
    def weights(self) -> dict[str, np.ndarray]:
        return {name: array.numpy() for name, array in self.module.state_dict().items()}


def make_inputs(depth: int, count: int) -> Inputs:
    """Blots of ink, and random weights whose batch norms have seen them."""
    import torch

    from writerid_fast.descriptors.resnet import ResNet

    ink = np.random.default_rng(0).random((DISTINCT, 16, 16)).repeat(2, axis=1).repeat(2, axis=2) < 0.25
    patches = np.where(ink, 0, 255).astype(np.uint8)
    torch.manual_seed(0)
    module = ResNet(depth).requires_grad_(False)
    torch.optim.swa_utils.update_bn([torch.from_numpy(patches[:CHECKED, None]) / 255], module)
    return Inputs(module.eval(), np.resize(patches, (count, 32, 32)))


def ours(inputs: Inputs, device: str, from_host: bool) -> Callable[[], Any]:
    return partial(Embedder(inputs.weights, device), inputs.patches if from_host else put(inputs.patches, device))


def in_torch(
    inputs: Inputs, device: str, from_host: bool, tuned: bool = False, compiled: bool = False
) -> Callable[[], Any]:
    """`tuned` is channels-last, and half precision on a GPU."""
    import copy

    import torch

    torch.backends.cudnn.benchmark = True
    dtype = torch.float16 if tuned and device == "cuda" else torch.float32
    layout = torch.channels_last if tuned else torch.contiguous_format
    module = copy.deepcopy(inputs.module).to(device, dtype, memory_format=layout)
    if compiled:
        torch.compiler.reset()
        module = torch.compile(module, dynamic=False, options={"freezing": True, "triton.cudagraphs": device == "cuda"})
    patches = tensor(inputs.patches, "cpu" if from_host else device)

    @torch.no_grad()
    def embed() -> Any:
        out = torch.empty(len(patches), 64, device=device)
        for batch, rows in zip(patches.split(TORCH_BATCH[device]), out.split(TORCH_BATCH[device]), strict=True):
            rows[:] = module(batch.to(device, non_blocking=True)[:, None].to(dtype) / 255)
        return out.to(patches.device)

    return embed


def agreement(inputs: Inputs, result: Any) -> str:
    import copy

    exact = copy.deepcopy(inputs.module).double()(tensor(inputs.patches[-CHECKED:, None] / 255, "cpu")).numpy()
    return relative_error(result[-CHECKED:], exact, 2e-2 if resolve().is_cuda else 1e-3)  # A GPU has half precision.


def operations(depth: int) -> int:
    """Of one patch, counting each convolution as direct."""
    convolution = 9 * 16 * 16 * 32 * 32  # the same in every stage
    return 2 * ((depth - 3) * convolution + 9 * 16 * 32 * 32 + 2 * 16 * 32 * 16 * 16)


def case(depth: int, count: int, device: str, from_host: bool = False) -> Case:
    on_cpu, torch_way = device == "cpu", partial(in_torch, from_host=from_host)
    goal = "" if on_cpu or depth != 20 else f" (target {4 if from_host else 5} million/s)"
    return Case(
        shape=f"ResNet-{depth}, {count:,} patches{' in host memory' if from_host else ''}{goal}",
        inputs=partial(make_inputs, depth, count),
        ours=partial(ours, from_host=from_host),
        reference=Contender("torch", torch_way, 2.2 if on_cpu and depth == 20 else None),
        peers=[
            Contender(f"torch channels-last{'' if on_cpu else ' fp16'}", partial(torch_way, tuned=True)),
            Contender("the same, compiled and frozen", partial(torch_way, tuned=True, compiled=True)),
        ],
        agreement=agreement,
        tensor_flops=0 if on_cpu else count * operations(depth),  # the CPU's Winograd does fewer than these
        items=(count, "patches"),
    )


def cases(device: str) -> Iterator[Case]:
    for depth, count in SHAPES[device]:
        yield case(depth, count, device)
    if device == "cuda":
        yield case(*SHAPES[device][0], device, from_host=True)
