"""`MiniBatchKMeans`."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

import writerid_fast as wf
from writerid_fast.kernels.runtime.arrays import to_host

from ...cases import kmeans, nearest
from ...harness import Prepare, gaussian, tensor
from ..checks import close, no_worse, same_entries
from ..row import Row, cold, scale, with_variants
from .search import search_peers

BATCHES = 10


def fit_shapes(device: str) -> dict[str, tuple[int, int, int]]:
    """Rows, width and clusters."""
    many = scale(device)
    return {
        "tiny": (200, 8, 4),
        "usual": (20_000 * many, 32, 100),
        "tenfold": (200_000 * many, 32, 100),
        **{f"D = {width}": (20_000 * many, width, 100) for width in (3, 17, 128)},
        "D = 768": (4_000 * many, 768, 100),
        "K = 2": (100_000 * many, 32, 2),
        "K = 4,096": (20_000 * many, 8, 4_096),
    }


def scikit_learn_lloyd(x: Any, device: str, clusters: int) -> Callable[[], kmeans.Fit]:
    from sklearn.cluster import KMeans

    model = KMeans(clusters, init="random", n_init=1, max_iter=kmeans.MOST_ROUNDS, random_state=0)
    return lambda: kmeans.Fit(model.fit(x).cluster_centers_, model.n_iter_)


def lloyd_in_torch(x: Any, clusters: int, rounds: int) -> kmeans.Fit:
    rows = tensor(x, "cuda")
    centers = rows[:clusters].clone()
    for _ in range(rounds):
        labels = centers.square().sum(dim=1).addmm(rows, centers.T, alpha=-2).argmin(dim=1)
        centers.index_reduce_(0, labels, rows, "mean", include_self=False)
    return kmeans.Fit(centers, rounds)


def fit_row(variant: str, shape: tuple[int, int, int], device: str) -> Row:
    count, width, clusters = shape
    lloyds = {"faiss": kmeans.faiss_lloyd} if device == "cpu" else {"flashlib": kmeans.flashlib_lloyd}
    if device == "cuda" and width % 16:  # where flashlib may not compile
        lloyds["torch"] = lloyd_in_torch
    peers: dict[str, Prepare] = {
        name: partial(kmeans.at_equal_inertia, clusters=clusters, lloyd=lloyd) for name, lloyd in lloyds.items()
    }
    if device == "cpu":
        peers["scikit-learn, mini-batch"] = partial(kmeans.scikit_learn, clusters=clusters, init="random")
        peers["scikit-learn, Lloyd"] = partial(scikit_learn_lloyd, clusters=clusters)
    inputs, ours = partial(gaussian, (count, width), device), partial(kmeans.ours, clusters=clusters)
    # The centres that a fit happens to reach matter more where there are few rows.
    check = partial(no_worse, loss=kmeans.inertia, slack=0.05 if variant == "tiny" else 0.02)
    return Row(
        "MiniBatchKMeans.fit", variant, f"{count:,} x {width}, {clusters:,} clusters", inputs, ours, peers, check
    )


def five_rounds_in_faiss(x: Any, device: str, clusters: int) -> Callable[[], kmeans.Fit]:
    return partial(kmeans.faiss_lloyd, x, clusters, 5)


def estimator(whose: str, clusters: int, device: str, **options: Any) -> Any:
    if whose == "ours":
        return wf.MiniBatchKMeans(clusters, random_state=0, device=device, **options)
    from sklearn.cluster import MiniBatchKMeans

    return MiniBatchKMeans(clusters, random_state=0, **{"init": "random", "n_init": 1, **options})


def in_batches(x: Any, device: str, whose: str, clusters: int) -> Callable[[], kmeans.Fit]:
    step = len(x) // BATCHES

    def fit() -> kmeans.Fit:
        model = estimator(whose, clusters, device)
        for first in range(0, len(x), step):
            model.partial_fit(x[first : first + step])
        return kmeans.Fit(model.cluster_centers_, 1)

    return fit


def fitted(inputs: nearest.Inputs, device: str, whose: str, method: str) -> Callable[[], Any]:
    x, centers = inputs[0], to_host(inputs[1])
    model = estimator(whose, len(centers), device, init=centers).fit(centers)
    model.cluster_centers_ = np.array(centers)
    return partial(getattr(model, method), x)


def distances_in_torch(inputs: nearest.Inputs, device: str) -> Callable[[], Any]:
    import torch

    return partial(torch.cdist, *(tensor(array, device) for array in inputs))


def method_rows(variant: str, shape: tuple[int, int, int], device: str) -> Iterator[Row]:
    count, width, clusters = shape
    words, inputs = (
        f"{count:,} x {width}, {clusters} clusters",
        partial(nearest.make_inputs, count, clusters, width, device),
    )
    methods: list[tuple[str, dict[str, Prepare], Any]] = [
        ("predict", search_peers(device, 1, width), same_entries),
        ("transform", {"torch": distances_in_torch}, close),
    ]
    for method, peers, check in methods:
        call = partial(fitted, method=method)
        peers |= {"scikit-learn": partial(call, whose="peer")} if device == "cpu" else {}
        yield Row(f"MiniBatchKMeans.{method}", variant, words, inputs, partial(call, whose="ours"), peers, check)
    if device == "cpu":
        ours, peer = (partial(in_batches, whose=whose, clusters=clusters) for whose in ("ours", "peer"))
        x, loss = partial(gaussian, (count, width), device), partial(no_worse, loss=kmeans.inertia, slack=0.05)
        yield Row(
            "MiniBatchKMeans.partial_fit", variant, f"{words}, {BATCHES} batches", x, ours, {"scikit-learn": peer}, loss
        )


def rows(device: str) -> Iterator[Row]:
    shapes = fit_shapes(device)
    fits = {variant: fit_row(variant, shape, device) for variant, shape in shapes.items()}
    for row in with_variants(fits, device):
        if row.variant == "cold":  # finding faiss's rounds would run ours in the peer's process
            faiss: Prepare = partial(five_rounds_in_faiss, clusters=shapes["tiny"][2])
            row = cold(replace(fits["tiny"], peers={**fits["tiny"].peers, "faiss": faiss}))
        yield row
    methods = [row for variant in ("tiny", "usual", "tenfold") for row in method_rows(variant, shapes[variant], device)]
    yield from sorted(methods, key=lambda row: row.interface)
