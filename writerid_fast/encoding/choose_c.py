"""Chooses the exemplar SVMs' C as the paper does: by two folds that share no writer."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import Any

import numpy as np

from ..kernels.runtime.arrays import Array, namespace, unwrap
from ..ranking.metrics import evaluate, plain_labels
from .exemplars import DEFAULT_C, Exemplars

CANDIDATES = tuple(float(f"1e{power}") for power in range(-5, 5))


def choose_c(
    vectors: Array, writers: Iterable[Hashable], seed: int = 0, fit_whitening: Callable[[Array], Any] | None = None
) -> float:
    """The best of `validation_scores`."""
    return best_c(validation_scores(vectors, writers, seed, fit_whitening))


def best_c(scores: dict[float, float]) -> float:
    """Of equal scores, that nearest the default, since the validation then gave no reason to leave it."""
    return max(scores, key=lambda C: (round(scores[C], 9), -abs(np.log(C / DEFAULT_C))))


def validation_scores(
    vectors: Array,
    writers: Iterable[Hashable],
    seed: int = 0,
    fit_whitening: Callable[[Array], Any] | None = None,
    candidates: Sequence[float] = CANDIDATES,
) -> dict[float, float]:
    """The mAP of each C when each fold's pages are encoded against the other fold's, and then query each other.

    A page whose writer is None is a negative for one fold and a distractor in the other. `fit_whitening` takes a
    fold's negatives and returns something with `transform`, so that no page is whitened by a fit that included it.
    """
    vectors, writers = unwrap(vectors, "vectors"), plain_labels(writers)
    if len(vectors) != len(writers):
        raise ValueError(f"there are {len(vectors)} vectors but {len(writers)} writers")
    folds, totals, queries = writer_folds(writers, seed), np.zeros(len(candidates)), 0.0
    for held_out, others in (folds, folds[::-1]):
        pages, negatives = (vectors[namespace(vectors).asarray(rows)] for rows in (held_out, others))
        if fit_whitening is not None:
            whitening = fit_whitening(negatives)
            pages, negatives = whitening.transform(pages), whitening.transform(negatives)
        labels = [writers[row] for row in held_out]
        results = [evaluate(Exemplars(negatives, C).transform(pages), labels) for C in candidates]
        totals += [result["map"] * result["queries"] for result in results]
        queries += results[0]["queries"]
    return dict(zip(candidates, (totals / queries).tolist(), strict=True))


def writer_folds(writers: Sequence[Hashable], seed: int) -> tuple[list[int], list[int]]:
    """The rows of two folds of about equal size. Each has a writer with several pages."""
    pages_of = defaultdict(list)
    for row, writer in enumerate(plain_labels(writers)):
        pages_of[object() if writer is None else writer].append(row)
    groups = list(pages_of.values())
    if (usable := sum(len(group) > 1 for group in groups)) < 2:
        raise ValueError(f"choosing C needs at least 2 writers with 2 pages or more, but there are {usable}")
    shuffled = [groups[index] for index in np.random.default_rng(seed).permutation(len(groups))]
    folds: tuple[list[int], list[int]] = ([], [])
    for group in sorted(shuffled, key=len, reverse=True):
        min(folds, key=len).extend(group)
    return folds
