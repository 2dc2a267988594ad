"""Fitting a diagonal Gaussian mixture: k-means, then EM until a round gains less than 0.001."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import writerid_fast as wf
from writerid_fast.kernels.runtime.arrays import to_host

from ..harness import Case, Contender
from ._mixtures import Inputs, Shape, make_inputs

SHAPES = [Shape(100_000, 64, 1, 100, 0.5), Shape(30_000, 128, 1, 32, 0.3), Shape(50_003, 17, 1, 50, 1.0)]


def ours(inputs: Inputs, device: str) -> Callable[[], Any]:
    mixture = wf.DiagonalMixture(inputs.mixture.n_components, random_state=0, device=device)
    return partial(mixture.fit, inputs.descriptors)


def scikit_learn(inputs: Inputs, device: str) -> Callable[[], Any]:
    from sklearn.mixture import GaussianMixture

    mixture = GaussianMixture(inputs.mixture.n_components, covariance_type="diag", random_state=0)
    return partial(mixture.fit, inputs.descriptors)


def agreement(inputs: Inputs, mixture: Any) -> str:
    return f"log-likelihood {mixture.score(to_host(inputs.descriptors)):.3f} in {mixture.n_iter_} rounds"


def cases(device: str) -> Iterator[Case]:
    for shape in SHAPES:
        yield Case(
            shape=f"{shape.rows:,} x {shape.width}, {shape.clusters} components",
            inputs=partial(make_inputs, shape, device),
            ours=ours,
            peers=[Contender("scikit-learn", scikit_learn, 2, warm_up=False)] if device == "cpu" else [],
            agreement=agreement,
        )
