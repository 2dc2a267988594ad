"""VLAD with generalised max pooling, before normalisation."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np

from writerid_fast import kernels
from writerid_fast.encoding.pooling import RIDGE
from writerid_fast.kernels.runtime.arrays import to_host

from ..harness import Case, Contender, relative_error, tensor
from .vlad import Inputs, Shape, assign_in_torch, make_inputs

SHAPES = [Shape(100_000, 64, 20, 5, 100), Shape(60_000, 128, 40, 2, 64), Shape(100_003, 17, 10, 3, 250)]


def ours(inputs: Inputs, device: str) -> Callable[[], Any]:
    return partial(kernels.max_pooled_vlad, *inputs, RIDGE)


def pool_page(page: Any, codebooks: Any) -> Any:
    """Pads all clusters of all codebooks to one length, and solves them by Cholesky as one batch."""
    import torch

    books, clusters, width = codebooks.shape
    first_bins = torch.arange(books, device=page.device)[:, None] * clusters
    bins, order = (assign_in_torch(page, codebooks) + first_bins).flatten().sort()
    places = torch.arange(len(bins), device=page.device) - torch.searchsorted(bins, bins)
    residuals = page.new_zeros(books * clusters, int(places.max()) + 1, width)
    residuals[bins, places] = page[order % len(page)] - codebooks.flatten(0, 1)[bins]
    ridge = RIDGE * torch.eye(width, device=page.device, dtype=page.dtype)
    roots = torch.linalg.cholesky_ex(ridge.baddbmm(residuals.mT, residuals)).L
    return torch.cholesky_solve(residuals.sum(dim=1)[..., None], roots).view(books, -1)


def page_by_page(inputs: Inputs, device: str) -> Callable[[], Any]:
    import torch

    pages = tensor(inputs.descriptors, device).split(np.diff(inputs.offsets).tolist())
    codebooks = tensor(inputs.codebooks, device)
    return lambda: torch.stack([pool_page(page, codebooks) for page in pages])


def agreement(inputs: Inputs, pooled: Any) -> str:
    """The first page's error against float64."""
    page, codebooks = (tensor(to_host(a), "cpu").double() for a in (inputs[0][: inputs.offsets[1]], inputs.codebooks))
    exact = pool_page(page, codebooks).numpy()
    return relative_error(pooled[0], exact, 1e-4)


def cases(device: str) -> Iterator[Case]:
    for shape in SHAPES:
        yield Case(
            shape=f"{shape.rows:,} x {shape.width}, {shape.pages} pages, {shape.books} x {shape.clusters} centres",
            inputs=partial(make_inputs, shape, device),
            ours=ours,
            peers=[Contender("torch page by page", page_by_page, 2)],
            agreement=agreement,
            items=(shape.pages, "pages"),
        )
