"""The questions that a collection answers, each from one whole state."""

import logging
import os
from collections.abc import Callable
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import TypeVar

import numpy as np

from ..kernels.runtime import threads as kernel_threads
from ..kernels.runtime.devices import Device
from ..model import Model
from ..model.file import has_older_default_recipe
from ..progress import Progress, silent
from .answers import DocumentPair, Group, HandChange, Identification, SearchResult
from .hands import grouping
from .hands.calibration import Calibration
from .hands.identify import identify
from .hands.pairs import AllPairs, NearPairs
from .indexing.upgrading import model_file
from .indexing.workers.encoding import ModelSetup
from .results import StoredPage
from .search.matches import search
from .search.queries import Queries, Region, each_query, resolve
from .search.state import State
from .store.catalogue import Catalogue, Header
from .store.sources import read_stored
from .store.vectors import CollectionChangedError

logger = logging.getLogger(__name__)
_Answer = TypeVar("_Answer")
_ATTEMPTS = 10


class Questions:
    """The part of `Collection` that only reads."""

    def __init__(self, path: str | os.PathLike[str], device: str | Device = "auto", threads: int | None = None) -> None:
        self.path = Path(path).absolute()
        self._device, self._threads = device, threads
        self._catalogue = Catalogue(self.path)
        self._latest: State | None = None
        self.fingerprint, self._knows_its_age = "", False
        self._follow_upgrade()

    def __len__(self) -> int:
        return len(self.state().rows)

    def __contains__(self, name: object) -> bool:
        return isinstance(name, str) and self.state().find(name) is not None

    def __getitem__(self, name: str) -> StoredPage:
        state = self.state()
        return state.page(state.number(name))

    @cached_property
    def model(self) -> Model:
        """The collection's own copy of its model, loaded when first needed."""
        return self._setup().load()

    @property
    def pages(self) -> list[StoredPage]:
        """Every page that has a vector, in the order of their names."""
        return list(self.state().pages)

    def vectors(self, *, whitened: bool = False) -> np.ndarray:
        """A float32 row for each of `pages`: as the model made it, or `whitened` on the collection as for a search."""
        if whitened:
            return self._ask(lambda state: state.space.vectors(range(len(state.rows))), silent)
        with self._catalogue.reading() as transaction:
            return transaction.vectors([row.name for row in transaction.rows() if row.problem is None])

    def read(self, name: str) -> np.ndarray:
        """A stored page's grey pixels, from its file. Raises a ValueError if that is gone or has changed."""
        return read_stored(self[name])

    def prepare(self, progress: Progress = silent) -> None:
        """Bring the caches up to date now, which the first question after a change would otherwise do."""
        self._ask(lambda state: None, progress)

    def search(
        self,
        queries: Queries,
        top: int = 10,
        *,
        region: Region | None = None,
        other_documents: bool = False,
        progress: Progress = silent,
    ) -> list[SearchResult]:
        """The `top` nearest pages for each page of the queries: files, folders, arrays, or names of stored pages.

        `region` is (x, y, width, height). `other_documents` leaves out the query's own document.
        """
        _check_top(top)
        given = each_query(queries)

        def answer(state: State) -> list[SearchResult]:
            probes = resolve(given, region, state, lambda: self.model, progress)
            return [search(probe, state, top, other_documents) for probe in probes]

        results = self._ask(answer, progress)
        if other_documents and any(not (result.matches or result.problem) for result in results):
            logger.warning("All pages are of the query's document. Folders or a column of the labels make documents")
        return results

    def identify(
        self,
        queries: Queries,
        *,
        region: Region | None = None,
        other_documents: bool = False,
        progress: Progress = silent,
    ) -> list[Identification]:
        """Each query's writer among the labelled pages, or None. The arguments are those of `search`."""
        given = each_query(queries)

        def answer(state: State) -> list[Identification]:
            if not any(state.writers.numbers):
                raise ValueError(f"no page of {self.path} has a writer; `writerid-fast label` gives them one")
            self._warn_unless_calibrated("The confidence and the answer 'none of these' are")
            probes = resolve(given, region, state, lambda: self.model, progress)
            return [identify(probe, state, other_documents, self.calibration) for probe in probes]

        return self._ask(answer, progress)

    def group(self, threshold: float = 0.5, *, progress: Progress = silent) -> list[Group]:
        """Every page in one group of a hand. Labels play no part. A higher `threshold` gives smaller groups."""
        _check_threshold(threshold)
        return self._ask_about_hands(lambda _, pairs: pairs.groups(threshold), progress)

    def document_pairs(self, top: int | None = 20, *, progress: Progress = silent) -> list[DocumentPair]:
        """The pairs of documents that are likeliest to share a hand, best first."""
        if top is not None:
            _check_top(top)
        return self._ask_about_hands(
            lambda pages, pairs: grouping.document_pairs(pages, pairs.likeness, pairs.links(), top), progress
        )

    def hand_changes(self, threshold: float = 0.5, *, progress: Progress = silent) -> list[HandChange]:
        """Where the hand changes within each document. A higher `threshold` finds more changes."""
        _check_threshold(threshold)
        return self._ask_about_hands(
            lambda pages, pairs: grouping.hand_changes(pages, pairs.likeness, threshold), progress
        )

    def _ask_about_hands(
        self, question: Callable[[list[StoredPage], AllPairs | NearPairs], _Answer], progress: Progress
    ) -> _Answer:
        if (count := len(self)) > grouping.MOST_PAGES:
            raise ValueError(f"grouping takes up to {grouping.MOST_PAGES:,} pages, but there are {count:,}")
        self._warn_unless_calibrated("The scores for a shared hand are")

        def answer(state: State) -> _Answer:
            kind = NearPairs if state.is_large else AllPairs
            return question(state.pages, kind(state, self.calibration.same_hand_level, progress))

        return self._ask(answer, progress)

    def _ask(self, question: Callable[[State], _Answer], progress: Progress) -> _Answer:
        """The answer for the latest state. It starts anew if a writer takes away a page that it needs."""

        def attempt() -> _Answer:
            with kernel_threads.limit(self._threads):
                state = self.state()
                state.load_space(progress)
                return question(state)

        self._mention_upgrade()
        for _ in range(_ATTEMPTS - 1):
            with suppress(CollectionChangedError):
                return attempt()
        return attempt()

    def _setup(self) -> ModelSetup:
        return ModelSetup(model_file(self.path, self.fingerprint), self.fingerprint, self._device, self._threads)

    def _follow_upgrade(self, header: Header | None = None) -> None:
        """Takes on the catalogue's model, which this process or another may have replaced."""
        if header is None:
            with self._catalogue.reading() as transaction:
                header = transaction.header
        if header.model != self.fingerprint:
            vars(self).pop("model", None)
            self.fingerprint, self.dimensions, _ = header
            self.calibration = Calibration.bundled(self.fingerprint)

    def _mention_upgrade(self) -> None:
        if not self._knows_its_age and has_older_default_recipe(self._setup().file):
            logger.warning(
                "This collection has an older model. `writerid-fast upgrade` encodes its pages with the present one, "
                "and keeps their labels"
            )
        self._knows_its_age = True

    def _warn_unless_calibrated(self, what: str) -> None:
        if self.calibration.model != self.fingerprint:
            logger.warning("%s not calibrated for this collection's model", what)

    def state(self, searchable: bool = False) -> State:
        """The latest whole state, for code that works below the public methods."""
        if searchable:
            return self._ask(lambda state: state, silent)
        with self._catalogue.reading() as transaction:
            state = self._latest
            if state is None or state.header != transaction.header:
                self._follow_upgrade(transaction.header)
                state = self._latest = State(self._catalogue, transaction)
            return state


def _check_top(top: int) -> None:
    if not isinstance(top, int | np.integer) or top < 1:
        raise ValueError(f"top must be a whole number of at least 1, not {top!r}")


def _check_threshold(threshold: float) -> None:
    if not 0 < threshold < 1:
        raise ValueError(f"threshold must lie between 0 and 1, not {threshold}")
