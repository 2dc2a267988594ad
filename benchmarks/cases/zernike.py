"""Zernike moments of patches at contour points, beside a matrix product with the same polynomials."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from writerid_fast import kernels
from writerid_fast.kernels.runtime.arrays import namespace, to_host
from writerid_fast.kernels.zernike import MOMENTS, polynomials
from writerid_fast.studies.demo.hands import Hand

from ..harness import Case, Contender, put, relative_error, tensor

SHAPES = [(160_000, 8), (20_000, 8), (160_000, 15)]  # a GPU's batch of pages, one page, and the widest disc
CHECKED_ROWS = 256


class Inputs(NamedTuple):
    patches: Any
    radius: int


def make_inputs(count: int, radius: int, device: str) -> Inputs:
    random = np.random.default_rng(0)
    binary = kernels.binarize(Hand.random(random).write_page(random, 1000, 800))
    points = np.resize(kernels.contour_points(binary, count), (count, 2))
    return Inputs(put(kernels.crop_patches(binary, points), device), radius)


def ours(inputs: Inputs, device: str) -> Callable[[], Any]:
    return partial(kernels.zernike_moments, *inputs)


def windows(patches: Any, radius: int) -> Any:
    return patches[:, 16 - radius : 17 + radius, 16 - radius : 17 + radius]


def product(inputs: Inputs, device: str) -> Callable[[], Any]:
    xp = namespace(inputs.patches)
    basis = xp.asarray(polynomials(inputs.radius).reshape(-1, MOMENTS) / 255, np.float32)
    return lambda: (255 - windows(*inputs)).reshape(-1, len(basis)).astype(np.float32) @ basis


def in_torch(inputs: Inputs, device: str) -> Callable[[], Any]:
    """On a CPU in pieces that stay in cache."""
    import torch

    basis = tensor((polynomials(inputs.radius).reshape(-1, MOMENTS) / 255).astype(np.float32), device)
    parts = windows(tensor(inputs.patches, device), inputs.radius).split(2048 if device == "cpu" else 2**20)
    return lambda: torch.cat([(~part).flatten(1).float() @ basis for part in parts])


def agreement(inputs: Inputs, result: Any) -> str:
    ink = 1 - windows(to_host(inputs.patches[-CHECKED_ROWS:]), inputs.radius) / 255
    exact = np.tensordot(ink, polynomials(inputs.radius))
    return relative_error(result[-CHECKED_ROWS:], exact)


def cases(device: str) -> Iterator[Case]:
    for count, radius in SHAPES:
        yield Case(
            shape=f"{count:,} patches, radius {radius}",
            inputs=partial(make_inputs, count, radius, device),
            ours=ours,
            reference=Contender("NumPy" if device == "cpu" else "CuPy", product, 2),
            peers=[Contender("torch", in_torch, 2)],
            agreement=agreement,
            bytes_moved=count * (32 * (2 * radius + 1) + 4 * MOMENTS),
            items=(count, "patches"),
        )
