"""Ragged pages drawn from a diagonal mixture, and the peers' ways to a page's moments under it."""

from collections.abc import Callable, Iterator
from functools import partial
from importlib import import_module
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from writerid_fast.kernels.runtime.arrays import to_host

from ..harness import Case, Contender, gaussian, put, relative_error, tensor

CHECKED_PAGES = 3
Finish = Callable[..., Any]
"""(array library, weights, means, variances, counts, sums, sums of squares if asked for) -> unit rows."""


class Shape(NamedTuple):
    rows: int
    width: int
    pages: int
    clusters: int
    separation: float
    """The spread of the means, in deviations. The less it is, the more components share a row, which slows ours."""

    def __str__(self) -> str:
        return f"{self.rows:,} x {self.width}, {self.pages} pages, {self.clusters} components {self.separation} apart"


class Inputs(NamedTuple):
    descriptors: Any
    offsets: np.ndarray
    mixture: Any


SHAPES = {
    "cpu": [
        Shape(300_000, 64, 60, 100, 0.5),
        Shape(150_000, 128, 100, 64, 0.1),
        Shape(200_003, 17, 40, 250, 1.0),
        Shape(300_000, 64, 60, 100, 1.0),
    ],
    "cuda": [
        Shape(2_000_000, 64, 400, 100, 0.5),
        Shape(1_200_000, 128, 800, 64, 0.1),
        Shape(800_003, 17, 100, 250, 1.0),
    ],
}


def make_inputs(shape: Shape, device: str) -> Inputs:
    from sklearn.mixture import GaussianMixture

    rng, mixture = np.random.default_rng(0), GaussianMixture(shape.clusters, covariance_type="diag")
    mixture.weights_ = rng.dirichlet(np.full(shape.clusters, 10)).astype("f4")
    mixture.means_ = rng.normal(0, shape.separation, (shape.clusters, shape.width)).astype("f4")
    mixture.covariances_ = rng.uniform(0.8, 1.2, mixture.means_.shape).astype("f4")
    mixture.precisions_cholesky_ = mixture.covariances_**-0.5
    descriptors = gaussian((shape.rows, shape.width), device)
    descriptors += put(mixture.means_, device)[put(rng.integers(shape.clusters, size=shape.rows), device)]
    ends = rng.uniform(0.5, 1.5, shape.pages).cumsum()
    return Inputs(descriptors, np.rint(np.append(0, ends) / ends[-1] * shape.rows).astype(np.int64), mixture)


def _parameters(mixture: Any) -> tuple[np.ndarray, ...]:
    return mixture.weights_[:, None], mixture.means_, mixture.covariances_


def _density_terms(mixture: Any) -> tuple[np.ndarray, np.ndarray]:
    """The log densities are [x, x²] @ matrix + constants, but for a term that all components share."""
    weights, means, variances = _parameters(mixture)
    constants = np.log(weights[:, 0]) - (np.log(variances) + means**2 / variances).sum(axis=1) / 2
    return np.hstack([means / variances, -0.5 / variances]).T.copy(), constants


def with_scikit_learn(inputs: Inputs, device: str, finish: Finish, orders: int) -> Callable[[], Any]:
    def moments(page: np.ndarray) -> list[np.ndarray]:
        shares = inputs.mixture.predict_proba(page).T
        return [shares.sum(axis=1)[:, None], shares @ page, *([shares @ (page * page)] if orders == 2 else [])]

    def call() -> np.ndarray:
        with import_module("sklearn").config_context(assume_finite=True):
            pages = [moments(inputs.descriptors[start:stop]) for start, stop in pairwise(inputs.offsets)]
        return finish(np, *_parameters(inputs.mixture), *map(np.stack, zip(*pages)))

    return call


def with_torch(inputs: Inputs, device: str, finish: Finish, orders: int) -> Callable[[], Any]:
    """Page by page on the CPU, which stays in cache. On a GPU, in one batch of padded pages."""
    import torch

    matrix, constants = (tensor(array, device) for array in _density_terms(inputs.mixture))
    parameters = [tensor(array, device) for array in _parameters(inputs.mixture)]
    x, lengths = tensor(inputs.descriptors, device), np.diff(inputs.offsets)
    pages, width = x.split(lengths.tolist()), x.shape[1]

    def moments(rows: Any, is_row: Any = None) -> Any:
        powers = torch.cat([rows, rows * rows], dim=-1)
        shares = torch.nn.functional.linear(powers, matrix.T, constants).softmax(dim=-1).transpose(-1, -2)
        if is_row is None:
            return shares.sum(dim=-1, keepdim=True), shares @ powers[..., : orders * width]
        return shares @ is_row, shares @ powers[..., : orders * width]

    if device == "cpu":
        sum_pages = lambda: map(torch.stack, zip(*map(moments, pages)))
    else:
        is_row = tensor((np.arange(lengths.max()) < lengths[:, None]).astype("f4")[..., None], device)
        sum_pages = partial(moments, torch.nn.utils.rnn.pad_sequence(pages, batch_first=True), is_row)

    def call() -> Any:
        counts, sums = sum_pages()
        return finish(torch, *parameters, counts, *sums.split(width, dim=-1))

    return call


def unit_rows(xp: Any, pages: Any) -> Any:
    rows = pages.reshape(len(pages), -1)
    return rows / xp.sqrt((rows * rows).sum(1))[:, None]


def _agreement(inputs: Inputs, vectors: Any, finish: Finish, orders: int) -> str:
    """The first pages' error against float64."""
    offsets = inputs.offsets[: CHECKED_PAGES + 1]
    first_pages = Inputs(to_host(inputs.descriptors[: offsets[-1]]).astype(np.float64), offsets, inputs.mixture)
    exact = with_scikit_learn(first_pages, "cpu", finish, orders)()
    return relative_error(vectors[:CHECKED_PAGES], exact, 1e-3)  # The signed root magnifies errors near zero.


def encoder_cases(device: str, ours: Any, finish: Finish, orders: int) -> Iterator[Case]:
    """`orders` is 2 if the encoder needs the sums of squares."""
    formula: dict[str, Any] = {"finish": finish, "orders": orders}
    reference = Contender("scikit-learn + NumPy", partial(with_scikit_learn, **formula), 3)
    for shape in SHAPES[device]:
        yield Case(
            shape=str(shape),
            inputs=partial(make_inputs, shape, device),
            ours=ours,
            reference=reference if device == "cpu" else None,
            peers=[Contender("torch", partial(with_torch, **formula), 2)],
            agreement=partial(_agreement, **formula),
            flops=4 * shape.rows * shape.clusters * shape.width,
            items=(shape.pages, "pages"),
        )
