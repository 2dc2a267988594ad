"""The collection's public face: it checks arguments, holds the lock or one whole state, and delegates."""

import hashlib
import logging
import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

import numpy as np

from ..kernels.runtime import threads as kernel_threads
from ..kernels.runtime.devices import Device
from ..model import Model, load_model
from ..model.file import has_older_default_recipe
from ..pages import PageInputs
from ..pages.labels import LabelSource
from ..progress import Progress, silent
from ..storage.atomic import sweep
from .hands import grouping
from .hands.calibration import Calibration
from .hands.identify import identify
from .hands.pairs import AllPairs, NearPairs
from .indexing.adding import add_pages
from .indexing.upgrading import model_file, upgrade_pages
from .indexing.workers.encoding import ModelSetup
from .results import Added, DocumentPair, Group, HandChange, Identification, SearchResult, StoredPage
from .search.matches import search
from .search.queries import Queries, Region, each_query, resolve, unit_rows
from .search.state import State
from .store.catalogue import LOCK, MODEL, Catalogue, Header, PageRow
from .store.labels import LabelChange
from .store.measure import Measures
from .store.sources import listed, read_stored
from .store.vectors import CollectionChangedError

if TYPE_CHECKING:
    from distributed import Client

logger = logging.getLogger(__name__)
StrPath = str | os.PathLike[str]
Column = str | int | None
_Answer = TypeVar("_Answer")
_ATTEMPTS = 10


class Collection:
    """A folder that holds pages' vectors, their labels, and the model that made them. See `create` and `open`.

    Every call sees one whole state, the latest. There is nothing to close.
    """

    def __init__(self, path: StrPath, device: str | Device = "auto", threads: int | None = None) -> None:
        self.path = Path(path).absolute()
        self._device, self._threads = device, threads
        self._catalogue = Catalogue(self.path)
        self._latest: State | None = None
        self.fingerprint, self._knows_its_age = "", False
        self._follow_upgrade()

    @classmethod
    def open(cls, path: StrPath, device: str | Device = "auto", threads: int | None = None) -> "Collection":
        """The collection in the folder `path`. New images are encoded on `device`."""
        return cls(path, device, threads)

    @classmethod
    def create(
        cls,
        path: StrPath,
        model: Model | StrPath | None = None,
        device: str | Device = "auto",
        threads: int | None = None,
        *,
        exist_ok: bool = False,
    ) -> "Collection":
        """An empty collection in a new or empty folder, with a copy of `model`, or else of the bundled one.

        With `exist_ok`, a collection that is there already is opened, unless `model` is given and is not its own.
        """
        catalogue = Catalogue(Path(path))
        if catalogue.file.exists() and exist_ok and model is None:
            return cls(path, device, threads)
        if not isinstance(model, Model):
            model = load_model(model, device, threads)
        if not catalogue.file.exists():
            catalogue.folder.mkdir(parents=True, exist_ok=True)
            if any(catalogue.folder.iterdir()) and not (catalogue.folder / LOCK).exists():
                raise FileExistsError(f"{path} holds other files; a collection needs a folder of its own")
        with catalogue.sole_writer():
            if not catalogue.file.exists():
                for file in catalogue.folder / MODEL, catalogue.file:
                    sweep(file)
                model.save(catalogue.folder / MODEL)
                catalogue.create(model.fingerprint, model.dimensions)
            elif not exist_ok:
                raise FileExistsError(f"{path} is a collection already; Collection.open opens it")
        collection = cls(path, device, threads)
        if collection.fingerprint != model.fingerprint:
            raise ValueError(f"{path} was made with another model, and the vectors of two cannot be compared")
        collection.model = model
        return collection

    def __repr__(self) -> str:
        return f"Collection({str(self.path)!r})"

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

    def add(
        self,
        pages: PageInputs,
        labels: StrPath | None = None,
        *,
        page_column: Column = None,
        label_column: Column = None,
        document_column: Column = None,
        encoding: str | None = None,
        scheduler: "str | Client | None" = None,
        wait_for_workers: float = 60,
        progress: Progress = silent,
    ) -> Added:
        """Encode and store the pages that are new or changed. After an interruption, the same call continues.

        A stored page is known by its content wherever its file has moved, and a new scan of it by its look. None is
        lost. `labels` is as for `label`, and is matched to these pages only. A page that cannot be encoded is named in
        a warning and in the result.
        With a Dask `scheduler`, its workers encode the files. Without any, the call waits `wait_for_workers` seconds.
        """
        source = None if labels is None else LabelSource(labels, page_column, label_column, document_column, encoding)
        with self._catalogue.sole_writer(), kernel_threads.limit(self._threads):
            self._follow_upgrade()
            setup = self._setup()
            if scheduler is None and (loaded := vars(self).get("model")):  # One given to `create` has its own device.
                setup = setup._replace(device=loaded.device, threads=loaded.threads or self._threads)
            return add_pages(
                self._catalogue, setup, lambda: self.model, pages, source, progress, scheduler, wait_for_workers
            )

    def add_vectors(self, names: Sequence[str], vectors: np.ndarray, strokes: Sequence[float] | None = None) -> None:
        """Store vectors that the collection's model made elsewhere, in place of any pages with these names."""
        vectors = unit_rows(np.asarray(vectors), self.dimensions, "each vector")
        amounts = [None] * len(names) if strokes is None else list(map(float, strokes))
        if not len(vectors) == len(set(names)) == len(names) == len(amounts):
            raise ValueError(f"{len(vectors)} vectors need as many distinct names and counts of strokes")
        with self._catalogue.sole_writer(), self._catalogue.changing() as transaction:
            if transaction.header.model != self.fingerprint:
                raise ValueError(f"{self.path} has been upgraded to another model since it was opened")
            for name, vector, amount in zip(map(str, names), vectors, amounts, strict=True):
                digest = hashlib.sha256(vector.tobytes()).hexdigest()
                row = PageRow(name, container="/".join(Path(name).parent.parts), content_hash=digest)
                transaction.put(row, Measures(vector, amount))

    def upgrade(self, model: Model | StrPath | None = None, *, progress: Progress = silent) -> Added:
        """Encode the stored pages again with `model`, or else the bundled one. Names and labels stay.

        If a page's file is missing or has changed, a ValueError names it and nothing changes. After an interruption
        the collection is as it was, and the same call continues.
        """
        if not isinstance(model, Model):
            model = load_model(model, self._device, self._threads)
        with self._catalogue.sole_writer(), kernel_threads.limit(self._threads):
            added = upgrade_pages(self._catalogue, model, self._threads, progress)
            self._follow_upgrade()
            self.model = model
        return added

    def remove(self, names: str | Iterable[str]) -> None:
        """Forget the named pages: all of them, or none if one is unknown. Their files stay, and `add` passes over them."""
        with self._catalogue.sole_writer(), self._catalogue.changing() as transaction:
            transaction.remove([names] if isinstance(names, str) else names)

    def label(
        self,
        labels: StrPath,
        *,
        page_column: Column = None,
        label_column: Column = None,
        document_column: Column = None,
        encoding: str | None = None,
        replace: bool = False,
    ) -> int:
        """Take writers, and documents if it has such a column, from a table; or writers from "folders" or "names".

        Pages that it gives no label keep theirs, unless `replace`. Returns how many labels changed.
        """
        source, change = LabelSource(labels, page_column, label_column, document_column, encoding), LabelChange()
        with self._catalogue.sole_writer(), self._catalogue.changing() as transaction:
            rows = [row for row in transaction.rows() if row.problem is None]
            writers, documents = (
                {row.name: label for row, label in zip(rows, kind, strict=False) if label or replace}
                for kind in source.read(list(map(listed, rows)), of_many_runs=True)
            )
            transaction.label(writers, documents, change)
        return change.count

    def set_labels(
        self, writers: Mapping[str, str | None] | None = None, documents: Mapping[str, str | None] | None = None
    ) -> int:
        """Set pages' writers and documents by name. None makes a writer unknown, and a document the default."""
        change = LabelChange()
        with self._catalogue.sole_writer(), self._catalogue.changing() as transaction:
            transaction.label(writers or {}, documents or {}, change)
        return change.count

    def undo_labels(self) -> int:
        """Take back what the last call that changed labels did to them. Returns how many it restored."""
        with self._catalogue.sole_writer(), self._catalogue.changing() as transaction:
            return transaction.undo_labels()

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
