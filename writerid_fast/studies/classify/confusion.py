"""How a classifier's answers compare with the truth."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np


@dataclass(frozen=True)
class Confusion:
    """`counts[i, j]` pages of class i were taken for class j, and `missed[i]` could not be encoded.

    `top1` and `soft5` are the percentages of pages whose class came first, or among the first five.
    """

    classes: list[str]
    counts: np.ndarray
    missed: np.ndarray
    top1: float
    soft5: float

    @classmethod
    def of(cls, known: Sequence[str], margins: np.ndarray, truth: Sequence[str], missing: Sequence[str]) -> Self:
        """`margins` has a row for each page of `truth` and a column for each `known` class."""
        classes = [*known, *sorted({*truth, *missing} - {*known})]
        pages = len(truth) + len(missing)
        if not pages:
            raise ValueError("no page has a label, so there is nothing to score")
        rows, lost = (np.array([classes.index(label) for label in labels], np.int64) for labels in (truth, missing))
        ranking = np.argsort(-margins, axis=1, kind="stable")
        counts = np.zeros((len(classes), len(classes)), np.int64)
        np.add.at(counts, (rows, ranking[:, 0]), 1)
        top1, soft5 = (100 * int((ranking[:, :top] == rows[:, None]).sum()) / pages for top in (1, 5))
        return cls(classes, counts, np.bincount(lost, minlength=len(classes)), top1, soft5)

    @property
    def pages(self) -> int:
        return int(self.counts.sum() + self.missed.sum())
