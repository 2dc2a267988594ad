"""Leave-one-out scores of a whole test set. They are computed on the CPU, whatever made the vectors."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np

import writerid_fast as wf
from writerid_fast import ranking
from writerid_fast.ranking import neighbours

from ..harness import Case, Contender, gaussian

# Pages, dimensions and pages a writer: HisIR19's size, Historical-WI's, and a few prolific hands.
SHAPES = [(20_000, 1_182, 5), (3_600, 1_182, 5), (5_000, 6_400, 500)]
NOISE = 3.0  # which leaves the ranking far from perfect
Inputs = tuple[np.ndarray, np.ndarray]


def make_inputs(pages: int, width: int, per_writer: int, device: str) -> Inputs:
    labels = np.arange(pages) % (pages // per_writer)
    vectors = gaussian((pages // per_writer, width), "cpu", seed=1)[labels]
    vectors += NOISE * (width / 1_182) ** 0.25 * gaussian((pages, width), "cpu")
    return vectors / np.linalg.norm(vectors, axis=1, keepdims=True), labels


def ours(inputs: Inputs, device: str) -> Callable[[], Any]:
    return partial(wf.evaluate, *inputs)


def ours_adapted(inputs: Inputs, device: str) -> Callable[[], Any]:
    return lambda: wf.evaluate(ranking.adapt(inputs[0]), inputs[1])


def scores_by_sorting(vectors: np.ndarray, labels: np.ndarray) -> dict[str, float]:
    """One symmetric product, then each row's full ranking, in blocks to spare memory."""
    cosines, precisions, firsts = vectors @ vectors.T, [], []
    np.fill_diagonal(cosines, -np.inf)
    for first in range(0, len(vectors), 256):
        hits = labels[np.argsort(-cosines[first : first + 256], axis=1)[:, :-1]] == labels[first : first + 256, None]
        rows, ranks = np.nonzero(hits)
        found = np.arange(len(rows)) - np.searchsorted(rows, rows) + 1
        precisions.append(np.bincount(rows, found / (ranks + 1)) / np.bincount(rows))
        firsts.append(hits[:, 0].copy())
    return {"map": 100 * np.concatenate(precisions).mean(), "top1": 100 * np.concatenate(firsts).mean()}


def in_numpy(inputs: Inputs, device: str) -> Callable[[], Any]:
    return partial(scores_by_sorting, *inputs)


def adapted_in_numpy(inputs: Inputs, device: str) -> Callable[[], Any]:
    """Our whitening, which is NumPy's eigh, then the same re-ranking through scikit-learn's neighbours and SciPy."""
    from sklearn.neighbors import kneighbors_graph
    from sklearn.preprocessing import normalize

    def run() -> dict[str, float]:
        vectors = ranking.fit_on_collection(inputs[0]).transform(inputs[0])
        for _ in range(neighbours.MUTUAL_ROUNDS):
            graph = kneighbors_graph(vectors, neighbours.MUTUAL_NEIGHBOURS, mode="distance")
            graph.data = 1 - graph.data**2 / 2
            best, links = graph.max(axis=1).toarray().ravel(), graph.minimum(graph.T).tocoo()
            shortfall = 1 - links.data * (1 / best[links.row] + 1 / best[links.col]) / 2
            links.data = neighbours.MUTUAL_WEIGHT * np.exp(-shortfall / neighbours.MUTUAL_SOFTNESS)
            vectors = normalize(vectors + links.astype(np.float32) @ vectors)
        return scores_by_sorting(vectors, inputs[1])

    return run


def agreement(inputs: Inputs, scores: dict[str, float]) -> str:
    return f"mAP {scores['map']:.2f}, top-1 {scores['top1']:.2f}"


def cases(device: str) -> Iterator[Case]:
    protocols = {
        "train-only": (ours, "NumPy", in_numpy),
        "collection": (ours_adapted, "scikit-learn + NumPy", adapted_in_numpy),
    }
    for pages, width, per_writer in SHAPES if device == "cpu" else []:
        for protocol, (own, name, peer) in protocols.items():
            yield Case(
                shape=f"{pages:,} x {width:,}, {per_writer} pages a writer, {protocol}",
                inputs=partial(make_inputs, pages, width, per_writer, device),
                ours=own,
                reference=Contender(name, peer, target=2, warm_up=False),
                agreement=agreement,
                flops=pages**2 * width if protocol == "train-only" else 0,
            )
