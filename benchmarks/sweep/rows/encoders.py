"""The encoders, their mixture, and the exemplar SVM."""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np

import writerid_fast as wf
from writerid_fast.kernels.runtime.arrays import to_host

from ...cases import _mixtures, exemplar_svm, fisher, kmeans, max_pool, mixture_fit, supervector, vlad
from ...harness import Prepare, tensor
from ..checks import Verdict, close, no_worse, spread_rows
from ..row import Row, scale, with_variants
from .search import vlad_row, vlad_shapes

SIZES = ("tiny", "usual", "tenfold")


def mixture_shapes(device: str) -> dict[str, _mixtures.Shape]:
    many, shape = scale(device), partial(_mixtures.Shape, separation=0.5)
    return {
        "tiny": shape(100, 8, 2, 4),
        "usual": shape(20_000 * many, 64, 5 * many, 100),
        "tenfold": shape(200_000 * many, 64, 50 * many, 100),
        **{f"D = {width}": shape(20_000 * many, width, 5 * many, 32) for width in (3, 17, 128)},
        "D = 768": shape(4_000 * many, 768, 2 * many, 32),
        "K = 2": shape(50_000 * many, 64, 10 * many, 2),
        "K = 4,096": shape(2_000 * many, 32, 2, 4_096),
        "many small pages": shape(40_000, 64, 2_000, 16),
        "one huge page": shape(1_000_000, 32, 1, 16),
    }


def mixture_rows(device: str) -> Iterator[Row]:
    shapes = mixture_shapes(device)
    for interface, case, orders in [("FisherVectors", fisher, 2), ("Supervectors", supervector, 1)]:
        ways = {"torch": _mixtures.with_torch} | (
            {"scikit-learn": _mixtures.with_scikit_learn} if device == "cpu" else {}
        )
        peers: dict[str, Prepare] = {
            name: partial(way, finish=case.finish, orders=orders) for name, way in ways.items()
        }
        sized = {
            variant: Row(
                f"{interface}.transform",
                variant,
                str(shape),
                partial(_mixtures.make_inputs, shape, device),
                case.ours,
                peers,
                partial(close, tolerance=0.01),
            )
            for variant, shape in shapes.items()
        }
        yield from with_variants(sized, device) if case is fisher else (sized[size] for size in SIZES)
    for size, count in zip(SIZES, (100, 5_000 * scale(device), 50_000 * scale(device)), strict=True):
        shape = shapes[size]._replace(rows=count, pages=1, clusters=min(shapes[size].clusters, 32))
        peers = {"scikit-learn": mixture_fit.scikit_learn} if device == "cpu" else {}
        inputs, check = partial(_mixtures.make_inputs, shape, device), partial(no_worse, loss=negative_log_likelihood)
        yield Row("DiagonalMixture.fit", size, str(shape), inputs, mixture_fit.ours, peers, check)


def negative_log_likelihood(inputs: _mixtures.Inputs, mixture: Any) -> float:
    return -mixture.score(to_host(inputs.descriptors))


def vlad_transform(inputs: vlad.Inputs, device: str) -> Callable[[], Any]:
    encoder = wf.VLAD(1, 1, device=device).fit(inputs.descriptors[:10])
    encoder.codebooks_ = to_host(inputs.codebooks)
    return partial(encoder.transform, *inputs[:2])


def vlad_fit(inputs: vlad.Inputs, device: str) -> Callable[[], Any]:
    books, clusters, _ = inputs.codebooks.shape
    return lambda: wf.VLAD(clusters, books, random_state=0, device=device).fit(inputs.descriptors).codebooks_


def fit_by_lloyd(inputs: vlad.Inputs, device: str) -> Callable[[], Any]:
    books, clusters, _ = inputs.codebooks.shape
    lloyd = kmeans.faiss_lloyd if device == "cpu" else kmeans.flashlib_lloyd
    fit = kmeans.at_equal_inertia(inputs.descriptors[: wf.VLAD().n_samples], device, clusters, lloyd)
    return lambda: [fit().centers for _ in range(books)]


def inertia(inputs: vlad.Inputs, codebooks: Any) -> float:
    return kmeans.inertia(inputs.descriptors, kmeans.Fit(codebooks[0], 0))


def sum_pooling(inputs: vlad.Inputs, device: str) -> Callable[[], Any]:
    return partial(wf.SumPooling(device=device).fit(inputs.descriptors).transform, *inputs[:2])


def sums_in_torch(inputs: vlad.Inputs, device: str) -> Callable[[], Any]:
    import torch

    x, offsets = tensor(inputs.descriptors, device), tensor(inputs.offsets, device)
    if device == "cuda":
        return lambda: torch.nn.functional.normalize(torch.segment_reduce(x, "sum", offsets=offsets))
    return lambda: torch.nn.functional.normalize(torch.stack([x[i:j].sum(dim=0) for i, j in pairwise(inputs.offsets)]))


def own_descriptors(inputs: vlad.Inputs, device: str) -> Callable[[], Any]:
    recipe = wf.Recipe(n_codebooks=len(inputs.codebooks), n_clusters=inputs.codebooks.shape[1])
    return lambda: wf.DescriptorEncoder(recipe, device=device).fit(*inputs[:2]).transform(*inputs[:2])


def vlad_rows(device: str) -> Iterator[Row]:
    plain = [vlad_row(size, vlad_shapes(device)[size], device) for size in SIZES]
    lloyd, near = "faiss" if device == "cpu" else "flashlib", partial(close, tolerance=0.02)
    interfaces: list[tuple[Any, ...]] = [
        ("VLAD.fit", vlad_fit, {lloyd: fit_by_lloyd}, partial(no_worse, loss=inertia, slack=0.05), 2),
        ("VLAD.transform", vlad_transform, plain[1].peers, plain[1].check, 3),
        ("SumPooling.transform", sum_pooling, {"torch": sums_in_torch}, near, 3),
        ("kernels.max_pooled_vlad", max_pool.ours, {"torch": max_pool.page_by_page}, near, 3 if device == "cpu" else 2),
        ("DescriptorEncoder, fit and transform", own_descriptors, {}, close, 2),
    ]
    for interface, ours, peers, check, count in interfaces:
        yield from (Row(interface, row.variant, row.shape, row.inputs, ours, peers, check) for row in plain[:count])


def same_directions(inputs: Any, ours: Any, theirs: Any) -> Verdict:
    cosine = np.median(np.multiply(*spread_rows(ours, theirs)).sum(axis=1))
    return Verdict(bool(cosine > 0.99), f"cosine {cosine:.4f}")


def exemplar_rows(device: str) -> Iterator[Row]:
    shapes = {
        "tiny": (2, 20, 8),
        "one query": (1, 600, 400),
        "usual": (60, 600, 400),
        "tenfold": (600, 600, 400),
        **{f"D = {width}": (60, 600, width) for width in (3, 17, 128, 768)},
    }
    peers: dict[str, Prepare] = {"LinearSVC": exemplar_svm.loop, "LinearSVC in threads": exemplar_svm.loop_in_threads}

    def row(variant: str, queries: int, negatives: int, width: int) -> Row:
        inputs = partial(exemplar_svm.make_inputs, exemplar_svm.Shape(queries, negatives, width, 1.0), device)
        words, beside = f"{queries:,} queries, {negatives} negatives x {width}", peers if device == "cpu" else {}
        return Row("ExemplarSVM, fit and transform", variant, words, inputs, exemplar_svm.ours, beside, same_directions)

    return with_variants({variant: row(variant, *shape) for variant, shape in shapes.items()}, device)


def rows(device: str) -> Iterator[Row]:
    for interfaces in (vlad_rows, mixture_rows, exemplar_rows):
        yield from interfaces(device)
