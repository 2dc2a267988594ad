"""A whole k-means fit. Lloyd peers get the fewest rounds that match our inertia, or 25 if even those fall short."""

import os
from bisect import bisect_left
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

import writerid_fast as wf
from writerid_fast import kernels
from writerid_fast.kernels.runtime.arrays import to_host
from writerid_fast.kernels.runtime.devices import resolve

from ..harness import Case, Contender, Unavailable, gaussian, put, tensor

MAIN_SHAPE = (500_000, 32, 5_000)
OTHER_SHAPES = [(500_000, 64, 100), (200_003, 128, 1_000), (10_000, 768, 80), (150_000, 24, 2)]
MOST_ROUNDS = 25
ROOT_SIFT_CACHE = Path(__file__).parents[2] / "build" / "benchmarks" / "root-sift.npy"


class Fit(NamedTuple):
    centers: Any
    rounds: int


def root_sift(device: str) -> Any:
    """The descriptors that training clusters, kept on disk because each contender's process needs them."""
    from writerid_fast import surrogates
    from writerid_fast.pages import find_pages
    from writerid_fast.progress import silent

    if not ROOT_SIFT_CACHE.exists():
        folder = Path(os.environ.get("WRITERID_FAST_DATA", "")) / "pages" / "train"
        if not folder.is_dir():
            raise Unavailable("WRITERID_FAST_DATA holds no pages/train")
        rows, width, _ = MAIN_SHAPE
        sample = surrogates.sample_pages(list(find_pages(folder)), rows * 5 // 4, 0, resolve("cpu"), silent)
        descriptors = surrogates.root_sift(surrogates.random_rows(sample.descriptors, rows, 0))
        ROOT_SIFT_CACHE.parent.mkdir(parents=True, exist_ok=True)
        np.save(ROOT_SIFT_CACHE, surrogates.whiten_by_pca(descriptors, width))
    return put(np.load(ROOT_SIFT_CACHE), device)


def inertia(x: Any, fit: Fit) -> float:
    return float(np.mean(to_host(kernels.nearest(x, fit.centers, k=1).distances).astype(np.float64) ** 2))


def ours(x: Any, device: str, clusters: int) -> Callable[[], Fit]:
    def fit() -> Fit:
        model = wf.MiniBatchKMeans(clusters, random_state=0, device=device).fit(x)
        return Fit(model.cluster_centers_, model.n_iter_)

    return fit


def scikit_learn(x: Any, device: str, clusters: int, init: str) -> Callable[[], Fit]:
    from sklearn.cluster import MiniBatchKMeans

    def fit() -> Fit:
        model = MiniBatchKMeans(clusters, init=init, batch_size=10_000, random_state=0).fit(x)
        return Fit(model.cluster_centers_, model.n_iter_)

    return fit


def faiss_lloyd(x: Any, clusters: int, rounds: int) -> Fit:
    import faiss

    # Its default sample of 256 points a centre cannot reach the inertia of a fit on all of them.
    model = faiss.Kmeans(x.shape[1], clusters, niter=rounds, min_points_per_centroid=1, max_points_per_centroid=len(x))
    model.train(x)
    return Fit(model.centroids, rounds)


def flashlib_lloyd(x: Any, clusters: int, rounds: int) -> Fit:
    import torch
    from flashlib.primitives.kmeans import flash_kmeans

    torch.manual_seed(0)
    return Fit(flash_kmeans(tensor(x, "cuda"), clusters, max_iters=rounds)[1], rounds)


def at_equal_inertia(x: Any, device: str, clusters: int, lloyd: Callable[[Any, int, int], Fit]) -> Callable[[], Fit]:
    goal = inertia(x, ours(x, device, clusters)())

    def is_enough(rounds: int) -> bool:
        return inertia(x, lloyd(x, clusters, rounds)) <= goal

    rounds = bisect_left(range(MOST_ROUNDS), True, lo=1, key=is_enough) if is_enough(MOST_ROUNDS) else MOST_ROUNDS
    return partial(lloyd, x, clusters, rounds)


def case(shape: tuple[int, int, int], kind: str, inputs: Callable[[], Any], device: str) -> Case:
    rows, width, clusters = shape
    target = 2 if clusters > 2 else 1
    name, lloyd = ("faiss", faiss_lloyd) if device == "cpu" else ("flashlib", flashlib_lloyd)
    peers = [Contender(name, partial(at_equal_inertia, clusters=clusters, lloyd=lloyd), target, warm_up=False)]
    reference = None
    if device == "cpu":
        mini_batch = partial(scikit_learn, clusters=clusters)
        reference = Contender("scikit-learn", partial(mini_batch, init="k-means++"), target, warm_up=False)
        peers.append(Contender("scikit-learn, random start", partial(mini_batch, init="random"), warm_up=False))
    return Case(
        shape=f"{rows:,} x {width}, {clusters:,} clusters, {kind}",
        inputs=inputs,
        ours=partial(ours, clusters=clusters),
        reference=reference,
        peers=peers,
        agreement=lambda x, fit: f"inertia {inertia(x, fit):.3f} in {fit.rounds} passes",
    )


def cases(device: str) -> Iterator[Case]:
    yield case(MAIN_SHAPE, "Gaussian", partial(gaussian, MAIN_SHAPE[:2], device), device)
    yield case(MAIN_SHAPE, "RootSIFT", partial(root_sift, device), device)
    for shape in OTHER_SHAPES:
        yield case(shape, "Gaussian", partial(gaussian, shape[:2], device), device)
