"""One whole state of a collection, as every question sees it."""

from functools import cached_property

import numpy as np

from .catalogue import Catalogue, Transaction
from .results import Match, StoredPage
from .sources import document_names
from .space import Space


class State:
    """The pages that have a vector, in the order of their names. A page's number is its place in that order."""

    def __init__(self, catalogue: Catalogue, transaction: Transaction) -> None:
        self._catalogue, self.header = catalogue, transaction.header
        self.rows = [row for row in transaction.rows() if row.problem is None]
        self.document_of_container = document_names({row.container for row in self.rows})
        self.pages = [
            StoredPage(
                row.name,
                row.writer,
                row.document or self.document_of_container[row.container],
                row.file,
                row.frame,
                row.content_hash,
                row.strokes,
            )
            for row in self.rows
        ]
        self.numbers = {page.name: number for number, page in enumerate(self.pages)}
        self.documents = np.array([page.document for page in self.pages], object)
        self._space: Space | None = None

    def load_space(self, transaction: Transaction) -> None:
        if not self.rows:
            raise ValueError(f"{self._catalogue.folder} has no pages yet")
        self._space = self._space or Space.cached(self._catalogue.folder / "cache", self.rows, transaction)

    @property
    def space(self) -> Space:
        assert self._space is not None, "load_space comes first"
        return self._space

    @cached_property
    def by_content(self) -> dict[tuple[str, int], list[int]]:
        numbers: dict[tuple[str, int], list[int]] = {}
        for number, page in enumerate(self.pages):
            numbers.setdefault((page.content_hash, page.frame), []).append(number)
        return numbers

    @cached_property
    def by_place(self) -> dict[tuple[bytes | None, int], int]:
        return {(row.source, row.frame): number for number, row in enumerate(self.rows) if row.source}

    def number(self, name: str) -> int:
        if name not in self.numbers:
            raise ValueError(f"{self._catalogue.folder} has no page {name!r}")
        return self.numbers[name]

    def match(self, number: int, score: float, duplicate: bool = False) -> Match:
        page = self.pages[number]
        return Match(page.name, page.writer, page.document, min(float(score), 1.0), bool(duplicate))
