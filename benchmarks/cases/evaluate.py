"""Leave-one-out scores of a whole test set. They are computed on the CPU, whatever made the vectors."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np

import writerid_fast as wf

from ..harness import Case, Contender, gaussian, judged

# Pages, dimensions and pages a writer: HisIR19's size, Historical-WI's, and a few prolific hands.
SHAPES = [(20_000, 1_182, 5), (3_600, 1_182, 5), (5_000, 6_400, 500)]
NOISE = 3.0  # which leaves the ranking far from perfect
Inputs = tuple[np.ndarray, np.ndarray]


def make_inputs(pages: int, width: int, per_writer: int, device: str) -> Inputs:
    labels = np.arange(pages) % (pages // per_writer)
    vectors = gaussian((pages // per_writer, width), "cpu", seed=1)[labels]
    vectors += NOISE * (width / 1_182) ** 0.25 * gaussian((pages, width), "cpu")
    return vectors / np.linalg.norm(vectors, axis=1, keepdims=True), labels


def ours(inputs: Inputs, device: str, protocol: str) -> Callable[[], Any]:
    return partial(wf.evaluate, *inputs, protocol=protocol)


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


def agreement(inputs: Inputs, scores: dict[str, float], protocol: str) -> str:
    words = f"mAP {scores['map']:.2f}, top-1 {scores['top1']:.2f}"
    if protocol == "collection":  # No other program ranks as a collection does.
        return words
    return judged(words, all(abs(scores[name] - value) < 0.01 for name, value in scores_by_sorting(*inputs).items()))


def cases(device: str) -> Iterator[Case]:
    for pages, width, per_writer in SHAPES if device == "cpu" else []:
        for protocol in ("train-only", "collection"):
            is_plain = protocol == "train-only"
            yield Case(
                shape=f"{pages:,} x {width:,}, {per_writer} pages a writer, {protocol}",
                inputs=partial(make_inputs, pages, width, per_writer, device),
                ours=partial(ours, protocol=protocol),
                reference=Contender("NumPy", in_numpy, target=2, warm_up=False) if is_plain else None,
                agreement=partial(agreement, protocol=protocol),
                flops=pages**2 * width if is_plain else 0,
            )
