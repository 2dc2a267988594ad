"""Each page's writer: from a table, from its folder, or from its file name. Every command takes labels through here."""

import logging
import os
import re
import unicodedata
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path, PurePosixPath

from ..find import Page, split_page_name
from .columns import Column, Kind, document_column, label_column
from .names import Fit, ListedPage, PageIndex
from .table import Table, read_table

__all__ = ["LabelSource", "Labels", "ListedPage", "PageLabels", "is_label", "read_labels", "spelling_key", "warn_about"]

logger = logging.getLogger(__name__)
Labels = dict[str, str | None]
_NAMES_SHOWN = 10
_NO_LABEL = {"", "-", "?", "#n/a", "n/a", "nan", "null"}
_PERHAPS_NO_LABEL = {"na", "none", "unknown", "anonymous"}
_WHOLE_NUMBER = re.compile(r"^(\d+)\.0$")  # As pandas writes a column of numbers that has gaps.


@dataclass(frozen=True)
class PageLabels:
    """`labels` has one entry for each page, None where its writer is not known. The rest says what did not fit."""

    labels: list[str | None]
    unlabelled: list[str]
    absent: list[str] = field(default_factory=list)
    conflicts: dict[str, list[str]] = field(default_factory=dict)


@dataclass(frozen=True)
class LabelSource:
    """`source` is a table, "folders" for one folder a writer, or "names" for the file name up to its first - or _.

    None leaves the choice to a benchmark, and else means "names". `kind` says what a table's labels are to be.
    """

    source: str | os.PathLike[str] | None
    page_column: Column = None
    label_column: Column = None
    document_column: Column = None
    encoding: str | None = None
    kind: Kind = "any"

    @classmethod
    def of(cls, source: "LabelSource | str | os.PathLike[str] | None", **options: Column) -> "LabelSource":
        """With those options that are not None."""
        given = {name: value for name, value in options.items() if value is not None}
        return replace(source if isinstance(source, cls) else cls(source), **given)  # type: ignore[arg-type]

    @property
    def is_table(self) -> bool:
        return self.source not in ("folders", "names", None)

    def labels(self, pages: Sequence[str | Page]) -> PageLabels:
        listed = list(map(ListedPage.of, pages))
        if not self.is_table:
            return self._without_table(listed)
        table = self._table(index := PageIndex(listed))
        return _from_table(table, label_column(table, self.label_column, self.kind), index)

    def read(
        self, pages: Sequence[ListedPage], others: Sequence[ListedPage] = (), *, of_many_runs: bool = False
    ) -> tuple[list[str | None], list[str | None]]:
        """The pages' writers and documents for a collection. Either is empty if the source has no such column.

        A row that fits one of the `others` better is not for these pages. Pages `of_many_runs` were named from several
        folders, so a name that is one page's may have been meant for another.
        """
        if not self.is_table:
            return self._without_table(pages).labels, []
        table = self._table(index := PageIndex(pages, others, of_many_runs))
        writers, documents = document_column(table, self.label_column, self.document_column)
        return (
            [] if writers is None else _from_table(table, writers, index).labels,
            [] if documents is None else _from_table(table, documents, index, is_the_files=True).labels,
        )

    def _table(self, index: PageIndex) -> Table:
        path = Path(self.source or "")
        index.lies_in(path.absolute().parent)
        return read_table(path, index, self.page_column, self.encoding)

    def _without_table(self, pages: Sequence[ListedPage]) -> PageLabels:
        given = (_from_folders if self.source == "folders" else _from_file_names)(pages)
        return _reported(pages, [{label} - {""} for label in given], [])


def read_labels(
    source: LabelSource | str | os.PathLike[str] | None,
    pages: Sequence[str | Page],
    *,
    page_column: Column = None,
    label_column: Column = None,
    encoding: str | None = None,
) -> PageLabels:
    """The labels of the named pages. Whatever does not fit is counted and named in a warning, and in the result.

    `source` is a table; "folders" for one folder a writer; or "names" or None for the part of each file's name before
    the first `-` or `_`. A table's columns are found by themselves where that is unambiguous, and are otherwise given
    by header or by number, from 1. Text that is neither UTF-8 nor UTF-16 needs its `encoding`.
    """
    return LabelSource.of(source, page_column=page_column, label_column=label_column, encoding=encoding).labels(pages)


def spelling_key(label: str) -> str:
    """The same for labels that differ only in case, spacing or form."""
    return _WHOLE_NUMBER.sub(r"\1", " ".join(unicodedata.normalize("NFKC", label).casefold().split()))


def warn_about(what: str, names: Collection[str]) -> None:
    if names:
        logger.warning("%s (%d): %s", what, len(names), _listed(names))


def _from_folders(pages: Sequence[ListedPage]) -> list[str]:
    """The first folder below the one that was given, or that one itself if several were."""
    given = [PurePosixPath(page.path or page.name).parent for page in pages]
    are_several = len({folder for folder, page in zip(given, pages, strict=True) if "/" not in page.own_name}) > 1
    return [
        page.own_name.partition("/")[0] if "/" in page.own_name else folder.name * are_several
        for folder, page in zip(given, pages, strict=True)
    ]


def _from_file_names(pages: Sequence[ListedPage]) -> list[str]:
    if len({PurePosixPath(page.own_name).parent for page in pages}) > 1:
        raise ValueError("the pages lie in several folders: give a table of labels, or 'folders' for one a writer")
    logger.warning("Taking each page's writer from its file name, before the first '-' or '_'")
    return [re.split("[-_]", PurePosixPath(split_page_name(page.own_name)[0]).stem)[0] for page in pages]


def _from_table(table: Table, column: int, index: PageIndex, is_the_files: bool = False) -> PageLabels:
    """A file's label serves all its pages but those with rows of their own. If it `is_the_files`, only filled rows count."""
    rows = [(name, label) for name, label in zip(table.cells(table.pages), table.cells(column), strict=True) if name]
    spelling, fits = _one_spelling(dict.fromkeys(label for _, label in rows)), index.fits([name for name, _ in rows])
    by_file: dict[int, set[str]] = {}
    by_page: dict[int, set[str]] = {}  # from the rows that give a page's number
    absent = []
    for name, label in rows:
        fit: Fit = fits[name]
        if len(fit.pages) > 1:
            meant = _listed([index.pages[page].name for page in fit.pages])
            raise ValueError(f"the label table's {name!r} could mean any of {meant}; give its folder too")
        if not fit.pages:
            absent.append(name)
            continue
        labels = (by_page if split_page_name(name)[1] else by_file).setdefault(fit.pages[0], set())
        if is_label(label):
            labels.add(spelling[label])
    given = [
        by_page[page] if by_page.get(page) or (page in by_page and not is_the_files) else by_file.get(first, set())
        for page, first in enumerate(index.first_pages())
    ]
    return _reported(index.pages, given, absent)


def _reported(pages: Sequence[ListedPage], given: list[set[str]], absent: list[str]) -> PageLabels:
    result = PageLabels(
        labels=[min(labels) if len(labels) == 1 else None for labels in given],
        unlabelled=[page.name for page, labels in zip(pages, given, strict=True) if not (labels or page.is_region)],
        absent=absent,
        conflicts={page.name: sorted(labels) for page, labels in zip(pages, given, strict=True) if len(labels) > 1},
    )
    warn_about("Pages without a label", result.unlabelled)
    warn_about("Labels for pages that are not there", result.absent)
    warn_about("Pages with several labels, which are left unlabelled", result.conflicts)
    return result


def is_label(text: str) -> bool:
    """As opposed to the ways of saying that the writer is not known."""
    return text.casefold() not in _NO_LABEL


def _one_spelling(labels: Iterable[str]) -> dict[str, str]:
    variants = defaultdict(set)
    for label in labels:
        variants[spelling_key(label)].add(label)
    doubtful = [min(variants[word]) for word in sorted(_PERHAPS_NO_LABEL & variants.keys())]
    warn_about("Labels that count as one writer each; leave the cell empty where the writer is not known", doubtful)
    merged = [" = ".join(sorted(group)) for group in variants.values() if len(group) > 1]
    warn_about("Labels that differ only in case, spacing or form, which count as one", merged)
    return {label: min(group) for group in variants.values() for label in group}


def _listed(names: Collection[str]) -> str:
    return ", ".join(list(names)[:_NAMES_SHOWN]) + (", ..." if len(names) > _NAMES_SHOWN else "")
