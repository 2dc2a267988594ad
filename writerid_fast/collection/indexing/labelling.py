"""The writers and documents that a table, the folders or the file names give to a collection's pages."""

import os
from dataclasses import dataclass
from pathlib import Path

from ...pages.labels import read_labels
from ...pages.labels.names import PageIndex, file_of
from ...pages.labels.table import find_label_columns

Labels = dict[str, str | None]


@dataclass(frozen=True)
class LabelSource:
    """`source` is a table, "folders" for one folder a writer, or "names" for the file name up to its first - or _."""

    source: str | os.PathLike[str]
    page_column: str | int | None = None
    label_column: str | int | None = None
    document_column: str | int | None = None

    @property
    def is_table(self) -> bool:
        return self.source not in ("folders", "names")

    def read(self, pages: list[str]) -> tuple[Labels, Labels]:
        """Every page's writer and document, or None. Either is empty if the source has no such column."""
        if not self.is_table:
            return self._column(pages, None), {}
        columns = self.page_column, self.label_column, self.document_column
        writers, documents = find_label_columns(Path(self.source), PageIndex(pages), *columns)
        named = self._column(pages, documents) if documents else {}
        # Unlike its writer, a page's document is its file's even where its own row leaves that empty.
        named = {page: document or named.get(file_of(page)) for page, document in named.items()}
        return self._column(pages, writers) if writers else {}, named

    def _column(self, pages: list[str], column: int | None) -> Labels:
        source = None if self.source == "names" else self.source
        found = read_labels(source, pages, page_column=self.page_column, label_column=column)
        return dict(zip(pages, found.labels, strict=True))
