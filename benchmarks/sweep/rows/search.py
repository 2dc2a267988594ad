"""The kernels that search for centres: `nearest`, `ratio_filter` and `vlad`."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np

from writerid_fast import kernels
from writerid_fast.kernels.runtime import threads

from ...cases import nearest, vlad
from ...harness import Prepare, tensor
from ..checks import close, same_entries
from ..row import Row, cold, compiling, scale, with_variants

MAX_RATIO = 0.9
MOST_TREE_WIDTH = 8
MOST_SCORES = 1 << 29


def search_shapes(device: str) -> dict[str, tuple[int, int, int]]:
    """Points, centres and width."""
    many = scale(device)
    return {
        "tiny": (100, 10, 8),
        "usual": (20_000 * many, 1_000, 32),
        "tenfold": (200_000 * many, 1_000, 32),
        "D = 3": (100_000 * many, 256, 3),
        "D = 17": (50_000 * many, 256, 17),
        "D = 128": (20_000 * many, 256, 128),
        "D = 768": (5_000 * many, 256, 768),
        "K = 2": (200_000 * many, 2, 32),
        "K = 16": (200_000 * many, 16, 32),
        "K = 65,536": (1_000 * many, 65_536, 32),
        "one point": (1, 5_000, 32),
    }


def one_nearest(inputs: nearest.Inputs, device: str) -> Callable[[], Any]:
    return lambda: kernels.nearest(*inputs, k=1).indices


def in_torch(inputs: nearest.Inputs, device: str, k: int) -> Callable[[], Any]:
    """One product and k minima, which beats `cdist` and `topk`. Gives squared distances less the points' norms too."""
    import torch

    x, centers = (tensor(array, device) for array in inputs)
    rows = max(128, (MOST_SCORES if device == "cuda" else 1 << 20) // len(centers))

    def search() -> tuple[Any, Any]:
        norms, found = centers.square().sum(dim=1), []
        for block in x.split(rows):
            scores = norms.addmm(block, centers.T, alpha=-2)
            found.append([first := scores.min(dim=1, keepdim=True)])
            if k == 2:
                found[-1].append(scores.scatter_(1, first.indices, torch.inf).min(dim=1, keepdim=True))
        values, indices = (torch.cat([torch.cat([best[i] for best in part], dim=1) for part in found]) for i in (0, 1))
        return values, indices

    return search


def indices_in_torch(inputs: nearest.Inputs, device: str, k: int) -> Callable[[], Any]:
    search = in_torch(inputs, device, k)
    return lambda: search()[1]


def kd_tree(inputs: nearest.Inputs, device: str, k: int) -> Callable[[], Any]:
    from scipy.spatial import KDTree

    x, centers = inputs
    return lambda: KDTree(centers).query(x, list(range(1, k + 1)), workers=threads.count())[1]


def search_peers(device: str, k: int, width: int) -> dict[str, Prepare]:
    peers: dict[str, Prepare] = {"torch": partial(indices_in_torch, k=k)}
    if device == "cuda":
        return peers | ({"flashlib": partial(nearest.flashlib_assign, dtype="float32")} if k == 1 else {})
    peers["faiss"] = partial(nearest.faiss_search, k=k)
    if k == 1:
        peers["NumPy"] = nearest.product_and_argmin
    if width <= MOST_TREE_WIDTH:
        peers["SciPy's k-d tree"] = partial(kd_tree, k=k)
    return peers


def filtered(inputs: nearest.Inputs, device: str) -> Callable[[], Any]:
    return partial(kernels.ratio_filter, *inputs, MAX_RATIO)


def filter_in_faiss(inputs: nearest.Inputs, device: str) -> Callable[[], Any]:
    import faiss

    def call() -> Any:
        squares, indices = faiss.knn(*inputs, 2)
        return np.where(squares[:, 0] > MAX_RATIO**2 * squares[:, 1], -1, indices[:, 0])

    return call


def filter_in_torch(inputs: nearest.Inputs, device: str) -> Callable[[], Any]:
    search, x = in_torch(inputs, device, 2), tensor(inputs[0], device)

    def call() -> Any:
        scores, indices = search()
        squares = scores + x.square().sum(dim=1, keepdim=True)
        return indices[:, 0].masked_fill(squares[:, 0] > MAX_RATIO**2 * squares[:, 1], -1)

    return call


def search_row(interface: str, variant: str, ours: Prepare, peers: dict[str, Prepare], device: str) -> Row:
    points, centers, width = search_shapes(device)[variant]
    inputs = partial(nearest.make_inputs, points, centers, width, device)
    return Row(interface, variant, f"{points:,} x {width}, {centers:,} centres", inputs, ours, peers, same_entries)


def vlad_shapes(device: str) -> dict[str, vlad.Shape]:
    many, shape = scale(device), vlad.Shape
    return {
        "tiny": shape(100, 8, 2, 1, 4),
        "usual": shape(40_000 * many, 64, 10 * many, 5, 100),
        "tenfold": shape(400_000 * many, 64, 100 * many, 5, 100),
        **{f"D = {width}": shape(40_000 * many, width, 10 * many, 1, 100) for width in (3, 17, 128)},
        "D = 768": shape(8_000 * many, 768, 2 * many, 1, 100),
        "K = 2": shape(200_000 * many, 64, 50 * many, 1, 2),
        "K = 65,536": shape(2_000 * many, 32, 2, 1, 65_536),
        "many small pages": shape(200_000, 64, 10_000, 1, 32),
        "one huge page": shape(1_000_000, 64, 1, 1, 100),
    }


def vlad_row(variant: str, shape: vlad.Shape, device: str) -> Row:
    peers: dict[str, Prepare] = {"torch": partial(vlad.in_one_batch, assign=vlad.assign_in_torch)}
    if device == "cuda":
        peers["flashlib + torch"] = partial(vlad.in_one_batch, assign=vlad.assign_in_flashlib)
    elif shape.rows > 1_000 * shape.pages > 1_000:
        peers["torch page by page"] = vlad.page_by_page
    words = f"{shape.rows:,} x {shape.width}, {shape.pages:,} pages, {shape.books} x {shape.clusters:,} centres"
    check = partial(close, tolerance=0.1 if device == "cuda" else 0.02)  # TF32 mislabels some rows of every page
    inputs = partial(vlad.make_inputs, shape, device)
    return Row("kernels.vlad, normalised", variant, words, inputs, vlad.ours, peers, check)


def rows(device: str) -> Iterator[Row]:
    shapes = search_shapes(device)
    for k, ours in [(2, nearest.ours), (1, one_nearest)]:
        interface = {
            variant: search_row(f"kernels.nearest, k={k}", variant, ours, search_peers(device, k, shape[2]), device)
            for variant, shape in shapes.items()
        }
        yield from with_variants(interface, device) if k == 2 else interface.values()
        if k == 2 and device == "cpu":
            yield compiling(cold(interface["tiny"]))
        elif k == 2:
            yield cold(interface["tiny"])
    peers: dict[str, Prepare] = {"torch": filter_in_torch, **({"faiss": filter_in_faiss} if device == "cpu" else {})}
    for variant in ("tiny", "usual", "tenfold"):
        yield search_row("kernels.ratio_filter", variant, filtered, peers, device)
    yield from with_variants(
        {name: vlad_row(name, shape, device) for name, shape in vlad_shapes(device).items()}, device
    )
