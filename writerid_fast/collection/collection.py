"""The collection's public face: it makes a collection and changes it, under the lock."""

import hashlib
import os
from collections.abc import Iterable, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from ..kernels.runtime import threads as kernel_threads
from ..kernels.runtime.devices import Device
from ..model import Model, load_model
from ..pages import Page, PageInputs
from ..pages.labels import LabelSource
from ..pages.pairing import Layout
from ..pages.selection import cut
from ..progress import Progress, silent
from ..storage.atomic import sweep
from .indexing.adding import add_pages
from .indexing.upgrading import upgrade_pages
from .questions import Questions
from .results import Added, StoredPage
from .search.queries import unit_rows
from .store.catalogue import LOCK, MODEL, NO_MODEL, Catalogue, PageRow, Transaction
from .store.labels import NO_WRITING, LabelChange
from .store.measure import Measures, directions, measure_pages
from .store.regions import Box
from .store.sources import listed

if TYPE_CHECKING:
    from distributed import Client

StrPath = str | os.PathLike[str]
Column = str | int | None


class Collection(Questions):
    """A folder that holds pages' vectors, their labels, and the model that made them. See `create` and `open`.

    Every call sees one whole state, the latest. There is nothing to close.
    """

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
        dimensions: int | None = None,
    ) -> "Collection":
        """An empty collection in a new or empty folder, with a copy of `model`, or else of the bundled one.

        With `exist_ok`, a collection that is there already is opened, unless `model` is given and is not its own.
        With `dimensions` it has no model, and takes vectors of that length from your own through `add_vectors`.
        """
        catalogue = Catalogue(Path(path))
        if catalogue.file.exists() and exist_ok and model is None and dimensions is None:
            return cls(path, device, threads)
        if dimensions is None:
            model = model if isinstance(model, Model) else load_model(model, device, threads)
        elif model is not None or not isinstance(dimensions, int | np.integer) or dimensions < 1:
            raise ValueError(
                f"dimensions must be a whole number of at least 1, in place of a model, not {dimensions!r}"
            )
        identity = (model.fingerprint, model.dimensions) if model else (NO_MODEL, int(dimensions or 0))
        if not catalogue.file.exists():
            catalogue.folder.mkdir(parents=True, exist_ok=True)
            if any(catalogue.folder.iterdir()) and not (catalogue.folder / LOCK).exists():
                raise FileExistsError(f"{path} holds other files; a collection needs a folder of its own")
        with catalogue.sole_writer():
            if not catalogue.file.exists():
                for file in catalogue.folder / MODEL, catalogue.file:
                    sweep(file)
                if model:
                    model.save(catalogue.folder / MODEL)
                catalogue.create(*identity)
            elif not exist_ok:
                raise FileExistsError(f"{path} is a collection already; Collection.open opens it")
        collection = cls(path, device, threads)
        if (collection.fingerprint, collection.dimensions) != identity:
            raise ValueError(f"{path} was made with another model, and the vectors of two cannot be compared")
        if model:
            collection.model = model
        return collection

    def __repr__(self) -> str:
        return f"Collection({str(self.path)!r})"

    def add(
        self,
        pages: PageInputs,
        labels: StrPath | None = None,
        *,
        layout: Layout = True,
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
        a warning and in the result. `pages` and `layout` are as for `find_pages`.
        With a Dask `scheduler`, its workers encode the files. Without any, the call waits `wait_for_workers` seconds.
        """
        source = None if labels is None else LabelSource(labels, page_column, label_column, document_column, encoding)
        with self._catalogue.sole_writer(), kernel_threads.limit(self._threads):
            self._follow_upgrade()
            setup = self._setup()
            setup.require_model()
            if scheduler is None and (loaded := vars(self).get("model")):  # One given to `create` has its own device.
                setup = setup._replace(device=loaded.device, threads=loaded.threads or self._threads)
            return add_pages(
                self._catalogue, setup, lambda: self.model, pages, layout, source, progress, scheduler, wait_for_workers
            )

    def add_vectors(self, names: Sequence[str], vectors: np.ndarray, strokes: Sequence[float] | None = None) -> None:
        """Store vectors that the collection's model made elsewhere, in place of any pages with these names.

        In a collection without a model they may be of any length, since only their directions count.
        """
        vectors = np.asarray(vectors)
        vectors = unit_rows(
            directions(vectors) if self.fingerprint == NO_MODEL else vectors, self.dimensions, "each vector"
        )
        amounts = [None] * len(names) if strokes is None else list(map(float, strokes))
        if not len(vectors) == len(set(names)) == len(names) == len(amounts):
            raise ValueError(f"{len(vectors)} vectors need as many distinct names and counts of strokes")
        with self._catalogue.sole_writer(), self._catalogue.changing() as transaction:
            self._require_same_model(transaction, self.fingerprint)
            for name, vector, amount in zip(map(str, names), vectors, amounts, strict=True):
                digest = hashlib.sha256(vector.tobytes()).hexdigest()
                row = PageRow(name, container="/".join(Path(name).parent.parts), content_hash=digest)
                transaction.put(row, Measures(vector, amount))

    def add_region(
        self, page: str, box: Sequence[int], writer: str | None = None, writers: Mapping[str, str | None] | None = None
    ) -> str:
        """Store a rectangle of a page, as (x, y, width, height) in its pixels, to be labelled and found like a page.

        Returns its name. Raises a ValueError if it holds no writing. `undo_labels` takes it away again, together
        with any `writers` of other pages that are set by the same call.
        """
        whole, change = self[page], LabelChange()
        if whole.part_of:
            raise ValueError(f"{page} is a region already; give the rectangle on {whole.part_of}")
        pixels, model = self.read(page), self.model
        found = Box.drawn_on(pixels.shape, box)
        row = PageRow("{}@{},{},{},{}".format(whole.name, *found), part_of=whole.name, box=str(found))
        [(_, measures, error)] = measure_pages(model, Page(row.name, partial(cut, pixels, found)))
        if error:
            raise error
        with self._catalogue.sole_writer(), self._catalogue.changing() as transaction:
            self._require_same_model(transaction, model.fingerprint)
            if transaction.page_called(whole.name).content_hash != whole.content_hash:
                raise ValueError(f"{page} has been indexed anew since it was read")
            transaction.put_rectangle(row, measures, change)
            transaction.set_field("writer", {**(writers or {}), **({row.name: writer} if writer else {})}, change)
        return row.name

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
            rows = [row for row in transaction.rows() if row.problem is None and (source.is_table or not row.part_of)]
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

    def set_notes(self, notes: Mapping[str, str | None]) -> int:
        """Set the notes of pages or regions by name. None or "" clears one. Returns how many changed."""
        return self._set("note", notes)

    def set_no_writing(self, names: str | Iterable[str], is_without: bool = True) -> int:
        """Keep pages or regions out of every question, or let them back in. A page's regions go with it."""
        names = [names] if isinstance(names, str) else names
        return self._set("decision", dict.fromkeys(names, NO_WRITING if is_without else None))

    def decisions(self) -> list[StoredPage]:
        """Every page and region that has a label, a note or the mark of no writing, and every rectangle, by name."""
        return list(self.state().decided)

    def undo_labels(self) -> int:
        """Take back the last call that changed labels, notes or marks, or added a region. Returns how many it restored."""
        with self._catalogue.sole_writer(), self._catalogue.changing() as transaction:
            return transaction.undo_labels()

    def _set(self, field: str, values: Mapping[str, str | None]) -> int:
        change = LabelChange()
        with self._catalogue.sole_writer(), self._catalogue.changing() as transaction:
            transaction.set_field(field, values, change)
        return change.count

    def _require_same_model(self, transaction: Transaction, fingerprint: str) -> None:
        if transaction.header.model != fingerprint:
            raise ValueError(f"{self.path} has been upgraded to another model since it was opened")
