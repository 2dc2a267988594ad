"""One whole state of a collection, as every question sees it."""

from collections.abc import Iterable
from functools import cached_property

import numpy as np

from ...progress import Progress
from ..answers import Match
from ..results import StoredPage
from ..store.cache import Cache
from ..store.catalogue import Catalogue, Transaction, forms_of
from ..store.sources import document_names
from ..store.vectors import Stored
from . import space
from .exact_space import ExactSpace

NONE = -1


class State:
    """The pages that have a vector, in the order of their names. A page's number is its place in that order."""

    def __init__(self, catalogue: Catalogue, transaction: Transaction) -> None:
        self._folder, self.header = catalogue.folder, transaction.header
        self.rows = [row for row in transaction.rows() if row.problem is None]
        self.stored = Stored(catalogue, self.header, self.rows)
        self.is_large = len(self.rows) > space.MOST_PAGES_EXACT
        self.document_of_container = document_names({row.container for row in self.rows})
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
        row = self.rows[number]
        document = row.document or self.document_of_container[row.container]
        return StoredPage(row.name, row.writer, document, row.file, row.frame, row.content_hash, row.strokes)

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
            numbers.setdefault((row.content_hash, row.frame), []).append(number)
        return numbers

    @cached_property
    def by_place(self) -> dict[tuple[bytes | None, int], int]:
        return {(row.source, row.frame): number for number, row in enumerate(self.rows) if row.source}

    def documents_beside(self, container: str) -> np.ndarray:
        """The numbers of the documents that have pages in a folder or file."""
        return self.documents.of_pages[[row.container == container for row in self.rows]]

    def find(self, name: str) -> int | None:
        return next((self.numbers[form] for form in forms_of(name) if form in self.numbers), None)

    def number(self, name: str) -> int:
        if (number := self.find(name)) is None:
            raise ValueError(f"{self._folder} has no page {name!r}")
        return number

    def match(self, number: int, score: float, duplicate: bool = False) -> Match:
        page = self.page(number)
        return Match(page.name, page.writer, page.document, min(float(score), 1.0), bool(duplicate))


class Numbered:
    """Each page's label as a number, or `NONE`, so that NumPy can compare them."""

    def __init__(self, labels: Iterable[str | None]) -> None:
        self.numbers: dict[str, int] = {}
        self.of_pages = np.array(
            [NONE if label is None else self.numbers.setdefault(label, len(self.numbers)) for label in labels], np.int32
        )
