"""The questions about shared hands, put to all pairs of a small collection or to a large one's neighbour lists."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, cast

import numpy as np

from ...progress import Progress
from ..answers import Group
from ..search.state import State
from . import grouping

if TYPE_CHECKING:
    from ..search.coded_space import CodedSpace


class AllPairs:
    def __init__(self, state: State, level: float, progress: Progress) -> None:
        self._pages, everything = state.pages, range(len(state.rows))
        self._scores = grouping.same_hand(state.stored.vectors(everything), state.space.whitening, level)

    def likeness(self, first: np.ndarray, second: np.ndarray) -> np.ndarray:
        return self._scores[first, second]

    def groups(self, threshold: float) -> list[Group]:
        return grouping.group_pages(self._pages, self._scores, threshold)

    def links(self) -> Iterator[grouping.LinkedPages]:
        return grouping.all_links(grouping.by_document(self._pages), self._scores)


class NearPairs:
    """Its modules import faiss, so they load only here."""

    def __init__(self, state: State, level: float, progress: Progress) -> None:
        from .neighbours import Neighbourhood

        self._pages, self._near = state.pages, Neighbourhood(cast("CodedSpace", state.space), level, progress)
        self.likeness = self._near.likeness

    def groups(self, threshold: float) -> list[Group]:
        from .agglomeration import agglomerate

        return grouping.named_groups(self._pages, agglomerate(self._near, threshold))

    def links(self) -> Iterator[grouping.LinkedPages]:
        documents = grouping.by_document(self._pages)
        return grouping.near_links(documents, self._near.across(documents), self.likeness)
