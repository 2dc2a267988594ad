"""Patches to descriptors with the bundled model, beside its dense network in torch."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np

import writerid_fast as wf

from ..harness import Case, Contender, put, relative_error, tensor

COUNTS = {"cpu": (65_536, 1_000), "cuda": (4_194_304, 24_000)}
TORCH_BATCH = {"cpu": 2_048, "cuda": 262_144}
CHECKED = 64


def make_patches(count: int) -> np.ndarray:
    from writerid_fast.studies.demo.hands import Hand

    random = np.random.default_rng(0)
    return np.resize(wf.load_model(device="cpu").patches(Hand.random(random).write_page(random)), (count, 32, 32))


def ours(patches: np.ndarray, device: str) -> Callable[[], Any]:
    return partial(wf.load_model(device=device).embed, put(patches, device))


def torch_network(weights: dict[str, np.ndarray], device: str, kind: str) -> Callable[[Any], Any]:
    """For uint8 patches. `kind` is a type of torch's; with "int8" the products are its integer ones."""
    import torch

    dtype = torch.float32 if kind == "int8" else getattr(torch, kind)
    layers = []
    for number in range(sum(name.startswith("dense.") for name in weights) // 3):
        matrix, scales, biases = (
            torch.tensor(weights[f"dense.{number}.{part}"], device=device) for part in ("weights", "scales", "biases")
        )
        layers.append(
            ((matrix if kind == "int8" else (matrix * scales[:, None]).to(dtype)).T, scales, biases.to(dtype))
        )

    def network(patches: Any) -> Any:
        rows = patches[:, ::2].short() + patches[:, 1::2]
        x = ((255 - ((rows[..., ::2] + rows[..., 1::2] + 2) >> 2)) >> 1).flatten(1)
        for number, (matrix, scales, biases) in enumerate(layers):
            x = x.clamp(0, 127).round() if number else x
            if kind == "int8":
                x = torch._int_mm(x.to(torch.int8), matrix) * scales + biases
            else:
                x = torch.addmm(biases, x.to(dtype), matrix)
        return x.float()

    return network


def in_torch(patches: np.ndarray, device: str, kind: str, compiled: bool = False) -> Callable[[], Any]:
    import torch

    network = torch_network(wf.load_model(device="cpu").network_weights, device, kind)
    if compiled:
        torch.compiler.reset()
        network = torch.compile(network, dynamic=False, options={"freezing": True})
    batches = tensor(patches, device).split(TORCH_BATCH[device])
    return torch.no_grad()(lambda: torch.cat(list(map(network, batches))))


def agreement(patches: np.ndarray, result: Any) -> str:
    exact = torch_network(wf.load_model(device="cpu").network_weights, "cpu", "float64")(
        tensor(patches[:CHECKED], "cpu")
    )
    return relative_error(result[:CHECKED], exact, 0.05)  # Activations are rounded to 7 bits, which a tie can tip.


def cases(device: str) -> Iterator[Case]:
    for count in COUNTS[device]:
        peers = [
            Contender(f"torch {kind}{', compiled' * compiled}", partial(in_torch, kind=kind, compiled=compiled), 2)
            for kind in ("bfloat16", "int8")
            for compiled in (False, True)
        ]
        yield Case(
            shape=f"{count:,} patches",
            inputs=partial(make_patches, count),
            ours=ours,
            reference=Contender("torch float32", partial(in_torch, kind="float32"), 2),
            peers=peers,
            agreement=agreement,
            items=(count, "patches"),
        )
