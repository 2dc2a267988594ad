"""Reports the changes of hand, each at its line if that lies within a page."""

from collections.abc import Callable, Iterator
from contextlib import closing
from itertools import pairwise

import numpy as np

from ...model import Model
from ...model.hands import Box, PageLines, lines_of_pages
from ...progress import Progress
from ...ranking.same_hand import probability
from ...ranking.segmenting import change_within, hand_of
from ..answers import HandChange
from ..search.state import State
from .changes import PAGES_COMPARED
from .documents import all_pairs
from .pairs import Pairs

_LEAST_MEAN_RUN = 2  # A document with shorter runs is a folder of loose pages.


def hand_changes(
    state: State,
    pairs: Pairs,
    documents: Iterator[list[np.ndarray]],
    model: Callable[[], Model] | None,
    progress: Progress,
) -> list[HandChange]:
    """Between the runs of each document. With a `model`, the pages around each change are read again."""
    meetings = [
        (*both, model if sum(map(len, runs)) >= _LEAST_MEAN_RUN * len(runs) else None)
        for runs in documents
        for both in pairwise(runs)
    ]
    changes = []
    for done, (earlier, later, reader) in enumerate(meetings, start=1):
        across = pairs.evidence(*all_pairs(earlier[-PAGES_COMPARED:], later[:PAGES_COMPARED]))
        around, first = np.concatenate([earlier[-2:], later[:2]]), len(earlier[-2:])
        box = None
        if reader and all(state.rows[number].source for number in around):
            first, box = _place(state, reader(), around, first)
            progress("Finding the lines", done, len(meetings))
        before, after = state.page(around[first - 1]), state.page(around[first])
        changes.append(HandChange(after.document, before.name, after.name, 1 - float(probability(across.mean())), box))
    return changes


def _place(state: State, model: Model, around: np.ndarray, first: int) -> tuple[int, Box | None]:
    """Which of these pages the new hand begins on, and its part of that column if it begins below the top."""
    with closing(lines_of_pages(model, map(state.image, around), margins=False)) as outcomes:
        pages: list[PageLines] = [outcome.value for outcome in outcomes]
    if any(page is None for page in pages):
        return first, None
    steps = [
        (*change_within(page.vectors, page.strokes, _hand(pages[:number]), _hand(pages[number + 1 :])), number)
        for number, page in enumerate(pages[1:-1], start=1)
    ]
    _, line, number = max(steps, default=(0, 0, 0))
    if not line:
        return first, None
    columns = pages[number].columns[line:]
    return number, pages[number].box(slice(line, line + np.count_nonzero(columns == columns[0])))


def _hand(pages: list[PageLines]) -> np.ndarray:
    return hand_of(np.vstack([page.vectors for page in pages]), np.concatenate([page.strokes for page in pages]))
