"""One whole state of a collection, as every question sees it."""

import os
from collections import defaultdict
from collections.abc import Iterable
from functools import cached_property, partial

import numpy as np

from ...pages import Page
from ...progress import Progress
from ...storage.identity import is_address
from ..results import StoredPage, reading_order
from ..store.cache import Cache
from ..store.catalogue import Catalogue, PageRow, Transaction, forms_of
from ..store.regions import Box, in_use, placed
from ..store.sources import document_names, page_of, read_stored
from ..store.vectors import Stored
from . import space
from .exact_space import ExactSpace

NONE = -1


class State:
    """The pages and regions that take part in questions, by name. A page's number is its place in that order."""

    def __init__(self, catalogue: Catalogue, transaction: Transaction) -> None:
        self._folder, self.header = catalogue.folder, transaction.header
        self._all_rows = transaction.rows()
        self.rows = in_use(self._all_rows)
        self.stored = Stored(catalogue, self.header, self.rows)
        self.is_large = len(self.rows) > space.MOST_PAGES_EXACT
        self.document_of_container = document_names(
            {row.container for row in self._all_rows if not (row.part_of or row.problem)}
        )
        self._space: space.Space | None = None

    def load_space(self, progress: Progress) -> None:
        if not self.rows:
            raise ValueError(f"{self._folder} has no pages yet")
        if self._space is not None:
            return
        cache = Cache(self._folder / "cache")
        if self.is_large:
            from .coded_space import CodedSpace  # which imports faiss

            self._space = CodedSpace(self.stored, cache, progress)
        else:
            self._space = ExactSpace(self.stored, cache)

    @property
    def space(self) -> space.Space:
        assert self._space is not None, "load_space comes first"
        return self._space

    def page(self, number: int) -> StoredPage:
        return self._described(self.rows[number])

    def image(self, number: int) -> Page:
        """It reads the page's file, or a region's box in it, and has the selection that was encoded."""
        return page_of(self.rows[number], partial(read_stored, self.page(number)))

    @cached_property
    def n_pages(self) -> int:
        """Without regions."""
        return sum(row.part_of is None for row in self.rows)

    @cached_property
    def decided(self) -> list[StoredPage]:
        """All that have a label, a note or a mark, or that a user drew, whether or not they take part in questions."""
        return [self._described(row) for row in placed(self._all_rows) if row.is_decided]

    @property
    def marked(self) -> list[StoredPage]:
        """Those that a user has marked as having no writing."""
        return [self._described(row) for row in placed(self._all_rows) if row.decision]

    @cached_property
    def documents_in_order(self) -> list[np.ndarray]:
        """For each document, by name, the numbers of its pages in reading order. Regions are left out."""
        documents = defaultdict(list)
        for number, page in sorted(enumerate(self.pages), key=lambda pair: reading_order(pair[1])):
            if page.part_of is None:
                documents[page.document].append(number)
        return [np.array(numbers) for _, numbers in sorted(documents.items())]

    @cached_property
    def pages(self) -> list[StoredPage]:
        return list(map(self.page, range(len(self.rows))))

    @cached_property
    def numbers(self) -> dict[str, int]:
        return {row.name: number for number, row in enumerate(self.rows)}

    @cached_property
    def documents(self) -> "Numbered":
        return Numbered(row.document or self.document_of_container[row.container] for row in self.rows)

    @cached_property
    def writers(self) -> "Numbered":
        return Numbered(row.writer for row in self.rows)

    @cached_property
    def by_content(self) -> dict[tuple[str, int], list[int]]:
        numbers: dict[tuple[str, int], list[int]] = {}
        for number, row in enumerate(self.rows):
            if row.part_of is None:
                numbers.setdefault((row.content_hash, row.frame), []).append(number)
        return numbers

    @cached_property
    def by_place(self) -> dict[tuple[bytes | None, int], int]:
        return {
            (row.source, row.frame): number for number, row in enumerate(self.rows) if row.source and not row.part_of
        }

    def documents_beside(self, container: str) -> np.ndarray:
        """The numbers of the documents that have pages in a folder or file."""
        return self.documents.of_pages[self._containers.of_pages == self._containers.numbers.get(container, NONE)]

    def find(self, name: str) -> int | None:
        return next((self.numbers[form] for form in forms_of(name) if form in self.numbers), None)

    def number(self, name: str) -> int:
        if (number := self.find(name)) is None:
            raise ValueError(f"{self._folder} has no page {name!r}")
        return number

    @cached_property
    def _containers(self) -> "Numbered":
        return Numbered(row.container for row in self.rows)

    def _described(self, row: PageRow) -> StoredPage:
        document = row.document or self.document_of_container.get(row.container) or row.container
        order = f"{row.container}/{row.position}" if row.position is not None else os.fsdecode(row.source or "")
        return StoredPage(
            *(row.name, row.writer, document, row.file, row.frame, row.content_hash, row.strokes),
            part_of=row.part_of,
            box=Box.of(row)[:4] if row.box else None,
            link=row.link if is_address(row.link) else None,
            note=row.note,
            no_writing=row.decision is not None,
            order=f"{order}#{row.frame}" if order else "",
        )


class Numbered:
    """Each page's label as a number, or `NONE`, so that NumPy can compare them."""

    def __init__(self, labels: Iterable[str | None]) -> None:
        self.numbers: dict[str, int] = {}
        self.of_pages = np.array(
            [NONE if label is None else self.numbers.setdefault(label, len(self.numbers)) for label in labels], np.int32
        )
