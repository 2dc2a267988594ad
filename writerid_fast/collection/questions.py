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
from ..model.file import read as read_model
from ..pages.find import Layout
from ..progress import Progress, silent
from ..ranking.same_hand import Calibration, evidence_for
from .answers import DocumentPair, Group, HandChange, Identification, SearchResult
from .hands.changes import runs_of
from .hands.documents import document_pairs
from .hands.grouping import group_pages, nearest_links
from .hands.identify import identify
from .hands.locating import hand_changes
from .hands.pairs import MOST_PAGES, Pairs, pairs_of
from .indexing.upgrading import model_file
from .indexing.workers.encoding import ModelSetup
from .results import StoredPage
from .search.likeness import Likeness
from .search.matches import search
from .search.queries import Queries, Region, each_query, resolve
from .search.space import MOST_PAGES_EXACT
from .search.state import NONE, State
from .store.catalogue import NO_MODEL, Catalogue, Header
from .store.regions import in_use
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
        self._latest_likeness: Likeness | None = None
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
            return transaction.vectors([row.name for row in in_use(transaction.rows())])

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
        layout: Layout = True,
        progress: Progress = silent,
    ) -> list[SearchResult]:
        """The `top` nearest pages for each page of the queries: files, folders, arrays, or stored pages or their names.

        `region` is (x, y, width, height). `other_documents` leaves out the query's own document. `layout` is as for `add`.
        """
        _check_top(top)
        given = each_query(queries)

        def answer(state: State) -> list[SearchResult]:
            resolved = resolve(given, region, state, lambda: self.model, progress, layout)
            return [search(query, self._likeness(state), top, other_documents) for query in resolved]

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
        layout: Layout = True,
        progress: Progress = silent,
    ) -> list[Identification]:
        """Each query's writer among the labelled pages, if one can tell. The arguments are those of `search`."""
        given = each_query(queries)

        def answer(state: State) -> list[Identification]:
            if not any(state.writers.numbers):
                raise ValueError(f"no page of {self.path} has a writer; `writerid-fast label` gives them one")
            self._warn_unless_calibrated()
            resolved = resolve(given, region, state, lambda: self.model, progress, layout, by_hand=True)
            return [identify(query, self._likeness(state), other_documents) for query in resolved]

        return self._ask(answer, progress)

    def same_hand(self, first: str, second: str) -> float:
        """The probability that one hand wrote both of these stored pages. It is the same in any collection."""

        def answer(state: State) -> float:
            return float(self._likeness(state).probabilities([state.number(first), state.number(second)])[0, 1])

        return self._ask(answer, silent)

    def same_hand_table(self) -> tuple[list[str], np.ndarray]:
        """The pages' names, document by document in reading order, and `same_hand` for every two of them."""

        def answer(state: State) -> tuple[list[str], np.ndarray]:
            if state.n_pages > MOST_PAGES_EXACT:
                raise ValueError(f"a table takes up to {MOST_PAGES_EXACT:,} pages, but there are {state.n_pages:,}")
            numbers = np.concatenate(state.documents_in_order)
            table = self._likeness(state).probabilities(numbers)
            np.fill_diagonal(table, 1)
            return [state.rows[number].name for number in numbers], table

        return self._ask(answer, silent)

    def links(self, *, progress: Progress = silent) -> list[tuple[str, str, float]]:
        """Each page with its ten nearest others, and the probability of one hand. A pair is listed once."""
        return self._ask_about_hands(nearest_links, progress)

    def group(self, threshold: float = 0.5, *, use_labels: bool = True, progress: Progress = silent) -> list[Group]:
        """Every page in one group of a hand. A higher `threshold`, which is a probability, gives smaller groups.

        A writer's pages stay together and two writers stay apart, unless `use_labels` is False.
        """
        least = _evidence_for(threshold)
        return self._ask_about_hands(
            lambda state, pairs: group_pages(state, pairs, least, _writers(state, use_labels)), progress
        )

    def document_pairs(self, top: int | None = 20, *, progress: Progress = silent) -> list[DocumentPair]:
        """The pairs of documents that are likeliest to share a hand, best first."""
        if top is not None:
            _check_top(top)
        return self._ask_about_hands(lambda state, pairs: document_pairs(state.pages, pairs, top), progress)

    def hand_changes(
        self, threshold: float = 0.5, *, use_labels: bool = True, lines: bool = True, progress: Progress = silent
    ) -> list[HandChange]:
        """Where the hand changes within each document. A higher `threshold` finds more changes.

        With `lines`, the pages around each change are read again, to find the line at which it lies.
        """
        least = _evidence_for(threshold)

        def answer(state: State, pairs: Pairs) -> list[HandChange]:
            runs = runs_of(state, pairs, least, _writers(state, use_labels))
            return hand_changes(state, pairs, runs, (lambda: self.model) if lines else None, progress)

        return self._ask_about_hands(answer, progress)

    @property
    def calibrated(self) -> bool:
        """Whether the model brings its own probabilities. Otherwise they rest on a guess from the stored pages."""
        return self._calibration is not None

    @cached_property
    def _calibration(self) -> Calibration | None:
        if self.fingerprint == NO_MODEL:
            return None
        if loaded := vars(self).get("model"):
            return loaded.calibration
        return read_model(self._setup().file).calibration(self.fingerprint)

    def _likeness(self, state: State) -> Likeness:
        if (latest := self._latest_likeness) is None or latest.state is not state:
            latest = self._latest_likeness = Likeness(state, self._calibration)
        return latest

    def _ask_about_hands(self, question: Callable[[State, Pairs], _Answer], progress: Progress) -> _Answer:
        if (count := len(self)) > MOST_PAGES:
            raise ValueError(f"grouping takes up to {MOST_PAGES:,} pages, but there are {count:,}")
        self._warn_unless_calibrated()
        return self._ask(lambda state: question(state, pairs_of(self._likeness(state), progress)), progress)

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
            for outdated in "model", "_calibration":
                vars(self).pop(outdated, None)
            self.fingerprint, self.dimensions, _ = header

    def _mention_upgrade(self) -> None:
        if not self._knows_its_age and has_older_default_recipe(self._setup().file):
            logger.warning(
                "This collection has an older model. `writerid-fast upgrade` encodes its pages with the present one, "
                "and keeps their labels"
            )
        self._knows_its_age = True

    def _warn_unless_calibrated(self) -> None:
        if not self.calibrated:
            logger.warning(
                "The probabilities are not calibrated for this collection's model, but guessed from its pages"
            )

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


def _writers(state: State, use_labels: bool) -> np.ndarray:
    return state.writers.of_pages if use_labels else np.full(len(state.rows), NONE)


def _evidence_for(threshold: float) -> float:
    if not 0 < threshold < 1:
        raise ValueError(f"threshold must lie between 0 and 1, not {threshold}")
    return evidence_for(threshold)
