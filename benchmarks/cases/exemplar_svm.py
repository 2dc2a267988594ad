"""Exemplar SVM feature encoding, from the bare negatives to every query's unit weights."""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any, NamedTuple

import numpy as np

import writerid_fast as wf
from writerid_fast.kernels.runtime import threads
from writerid_fast.kernels.runtime.arrays import to_host

from ..harness import Case, Contender, judged, put

CHECKED_QUERIES = 8
LOOSE_TOLERANCE = 0.3
"""With the dual solver, LinearSVC's fastest setting that keeps a cosine of about 0.999: at 1 it is far off."""


class Shape(NamedTuple):
    queries: int
    negatives: int
    width: int
    C: float


class Inputs(NamedTuple):
    negatives: Any
    queries: Any
    C: float


TARGETS = {
    Shape(3_600, 1_182, 600, 1.0): 30,
    Shape(1_000, 1_182, 400, 1e4): 2,
    Shape(100, 300, 32_000, 0.1): 2,
    Shape(1, 600, 400, 1.0): 1,
}


def make_inputs(shape: Shape, device: str) -> Inputs:
    """Unit vectors, three for each writer."""
    rng, pages = np.random.default_rng(0), shape.negatives + shape.queries
    vectors = rng.standard_normal((pages // 3 + 1, shape.width), np.float32).repeat(3, axis=0)[:pages]
    vectors += 2 * rng.standard_normal(vectors.shape, np.float32)
    vectors = put(vectors / np.linalg.norm(vectors, axis=1, keepdims=True), device)
    return Inputs(vectors[: shape.negatives], vectors[shape.negatives :], shape.C)


def ours(inputs: Inputs, device: str) -> Callable[[], Any]:
    return lambda: wf.ExemplarSVM(inputs.C, device=device).fit(inputs.negatives).transform(inputs.queries)


def linear_svc_weights(negatives: np.ndarray, queries: np.ndarray, C: float, tolerance: float) -> np.ndarray:
    from sklearn import config_context
    from sklearn.svm import LinearSVC

    rows, weights = np.vstack([negatives, queries[:1]], dtype=np.float64), np.empty(queries.shape)
    svc, is_query = (
        LinearSVC(C=C, class_weight="balanced", dual=True, tol=tolerance),
        np.arange(len(rows)) == len(negatives),
    )
    with config_context(assume_finite=True, skip_parameter_validation=True):
        for query, out in zip(queries, weights):
            rows[-1] = query
            out[:] = svc.fit(rows, is_query).coef_[0]
    return weights / np.linalg.norm(weights, axis=1, keepdims=True)


def loop(inputs: Inputs, device: str) -> Callable[[], Any]:
    return partial(linear_svc_weights, *inputs, LOOSE_TOLERANCE)


def loop_in_threads(inputs: Inputs, device: str) -> Callable[[], Any]:
    def call() -> np.ndarray:
        solve = partial(linear_svc_weights, inputs.negatives, C=inputs.C, tolerance=LOOSE_TOLERANCE)
        with ThreadPoolExecutor(threads.count()) as pool:
            return np.vstack(
                list(pool.map(solve, np.array_split(inputs.queries, min(len(inputs.queries), threads.count()))))
            )

    return call


def agreement(inputs: Inputs, features: Any) -> str:
    """The first queries' least cosine with LinearSVC at a tight tolerance."""
    exact = linear_svc_weights(to_host(inputs.negatives), to_host(inputs.queries[:CHECKED_QUERIES]), inputs.C, 1e-6)
    cosine = (exact * to_host(features[:CHECKED_QUERIES])).sum(axis=1).min()
    return judged(f"cosine {cosine:.7f}", cosine >= 0.99)


def cases(device: str) -> Iterator[Case]:
    for shape, target in TARGETS.items():
        peers = [
            Contender("LinearSVC in a loop", loop, target, warm_up=shape.queries == 1),
            Contender("LinearSVC in threads", loop_in_threads, target, warm_up=shape.queries == 1),
        ]
        yield Case(
            shape=f"{shape.queries:,} queries, {shape.negatives:,} negatives x {shape.width:,}, C = {shape.C:g}",
            inputs=partial(make_inputs, shape, device),
            ours=ours,
            peers=peers if device == "cpu" else [],
            agreement=agreement,
            items=(shape.queries, "queries"),
        )
