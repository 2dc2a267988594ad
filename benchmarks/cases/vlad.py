"""m-VLAD of ragged pages, with the signed root and L2 normalisation of each codebook's vector."""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from writerid_fast import kernels
from writerid_fast.kernels.runtime.arrays import is_cupy, to_host

from ..harness import Case, Contender, gaussian, judged, tensor
from .power import normalize_in_torch

CHECKED_PAGES = 8


class Shape(NamedTuple):
    rows: int
    width: int
    pages: int
    books: int
    clusters: int


class Inputs(NamedTuple):
    descriptors: Any
    offsets: np.ndarray
    codebooks: Any


SHAPES = {
    "cpu": [Shape(500_000, 64, 100, 5, 100), Shape(300_000, 128, 200, 2, 64), Shape(400_003, 40, 50, 3, 250)],
    "cuda": [Shape(2_000_000, 64, 400, 5, 100), Shape(1_200_000, 128, 800, 2, 64), Shape(1_600_003, 40, 200, 3, 250)],
}


def make_inputs(shape: Shape, device: str) -> Inputs:
    ends = np.random.default_rng(0).uniform(0.5, 1.5, shape.pages).cumsum()
    offsets = np.rint(np.append(0, ends) / ends[-1] * shape.rows).astype(np.int64)
    codebooks = gaussian((shape.books, shape.clusters, shape.width), device, seed=1)
    return Inputs(gaussian((shape.rows, shape.width), device), offsets, codebooks)


def ours(inputs: Inputs, device: str) -> Callable[[], Any]:
    return lambda: kernels.power_normalize(kernels.vlad(*inputs))


def assign_in_torch(x: Any, codebooks: Any) -> Any:
    """Labels of shape (books, rows), from one product with all codebooks."""
    centers = codebooks.flatten(0, 1)
    scores = centers.square().sum(dim=1).addmm(x, centers.T, alpha=-2)
    return scores.unflatten(1, codebooks.shape[:2]).min(dim=2).indices.T


def assign_in_flashlib(x: Any, codebooks: Any) -> Any:
    from flashlib.primitives.kmeans import euclid_assign_triton

    return euclid_assign_triton(x.expand(len(codebooks), -1, -1), codebooks)


def sum_residuals(x: Any, bins: Any, codebooks: Any, pages: int) -> Any:
    """`bins` holds page x clusters + label. Sums the descriptors, then takes off each centre times its count."""
    books, clusters, width = codebooks.shape
    sums, counts = x.new_zeros(books, pages * clusters, width), x.new_zeros(books, pages * clusters)
    for book in range(books):
        sums[book].index_add_(0, bins[book], x)
    counts.scatter_add_(1, bins, x.new_ones(()).expand(bins.shape))
    residuals = sums.view(books, pages, clusters, width) - counts.view(books, pages, clusters, 1) * codebooks[:, None]
    return residuals.flatten(2).transpose(0, 1)


def page_by_page(inputs: Inputs, device: str) -> Callable[[], Any]:
    import torch

    x, codebooks = tensor(inputs.descriptors, device), tensor(inputs.codebooks, device)
    pages = x.split(np.diff(inputs.offsets).tolist())
    return lambda: normalize_in_torch(
        torch.cat([sum_residuals(page, assign_in_torch(page, codebooks).contiguous(), codebooks, 1) for page in pages])
    )


def in_one_batch(inputs: Inputs, device: str, assign: Callable[[Any, Any], Any]) -> Callable[[], Any]:
    x, codebooks = tensor(inputs.descriptors, device), tensor(inputs.codebooks, device)
    lengths = np.diff(inputs.offsets)
    first_bins = tensor(np.repeat(np.arange(len(lengths)) * codebooks.shape[1], lengths), device)
    return lambda: normalize_in_torch(
        sum_residuals(x, (assign(x, codebooks) + first_bins).contiguous(), codebooks, len(lengths))
    )


def agreement(inputs: Inputs, vectors: Any) -> str:
    """The median error of the first pages' vectors against float64, and the worst, which one tied label can set."""
    offsets = inputs.offsets[: CHECKED_PAGES + 1]
    x, codebooks = (to_host(array).astype(float) for array in (inputs.descriptors[: offsets[-1]], inputs.codebooks))
    errors = []
    for (start, stop), page_vectors in zip(pairwise(offsets), to_host(vectors[:CHECKED_PAGES])):
        for centers, vector in zip(codebooks, page_vectors):
            labels = ((centers**2).sum(axis=1) - 2 * x[start:stop] @ centers.T).argmin(axis=1)
            sums = np.zeros_like(centers)
            np.add.at(sums, labels, x[start:stop] - centers[labels])
            exact = np.sign(sums) * np.sqrt(np.abs(sums) / np.abs(sums).sum())
            errors.append(np.linalg.norm(vector - exact.ravel()))
    tolerance = 0.05 if is_cupy(inputs.descriptors) else 1e-5  # The GPU's peers search in half precision.
    return judged(f"error {np.median(errors):.0e}, worst {max(errors):.0e}", np.median(errors) <= tolerance)


def cases(device: str) -> Iterator[Case]:
    batched = Contender("torch in one batch", partial(in_one_batch, assign=assign_in_torch))
    for shape in SHAPES[device]:
        share_of_target = 1 if shape == SHAPES[device][0] else 0.5
        if device == "cpu":
            peer = Contender("torch page by page", page_by_page, 3.5 * share_of_target)
        else:
            peer = Contender("flashlib + torch", partial(in_one_batch, assign=assign_in_flashlib), 8 * share_of_target)
        flops = 2 * shape.rows * shape.books * shape.clusters * shape.width
        yield Case(
            shape=f"{shape.rows:,} x {shape.width}, {shape.pages} pages, {shape.books} x {shape.clusters} centres",
            inputs=partial(make_inputs, shape, device),
            ours=ours,
            reference=batched,
            peers=[peer],
            agreement=agreement,
            flops=flops if device == "cpu" else 0,
            tensor_flops=flops if device == "cuda" else 0,
            bytes_moved=4 * shape.width * (shape.rows + shape.pages * shape.books * shape.clusters),
        )
