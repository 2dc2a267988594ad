"""Each page's writer: from a table, from its folder, or from its file name."""

import logging
import os
import re
import unicodedata
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath

from .names import PageIndex, file_of
from .table import read_table

__all__ = ["PageLabels", "read_labels"]

logger = logging.getLogger(__name__)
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


def read_labels(
    source: str | os.PathLike[str] | None,
    pages: Sequence[str],
    *,
    page_column: str | int | None = None,
    label_column: str | int | None = None,
) -> PageLabels:
    """The labels of the named pages. Whatever does not fit is counted and named in a warning, and in the result.

    `source` is a table; "folders" for one folder a writer; or None for the part of each file's name before the first
    `-` or `_`. A table's columns are found by themselves where that is unambiguous, and are otherwise given by
    header or by number, from 1.
    """
    pages = [str(page) for page in pages]
    absent: list[str] = []
    if source is None:
        given = _from_file_names(pages)
    elif source == "folders":
        given = [{page.partition("/")[0]} if "/" in page else set() for page in pages]
    else:
        index = PageIndex(pages)
        given, absent = _from_rows(read_table(Path(source), index, page_column, label_column), index, pages)
    result = PageLabels(
        labels=[min(labels) if len(labels) == 1 else None for labels in given],
        unlabelled=[page for page, labels in zip(pages, given, strict=True) if not labels],
        absent=absent,
        conflicts={page: sorted(labels) for page, labels in zip(pages, given, strict=True) if len(labels) > 1},
    )
    _warn("Pages without a label", result.unlabelled)
    _warn("Labels for pages that are not there", result.absent)
    _warn("Pages with several labels, which are left unlabelled", result.conflicts)
    return result


def _from_file_names(pages: list[str]) -> list[set[str]]:
    if len({PurePosixPath(page).parent for page in pages}) > 1:
        raise ValueError("the pages lie in several folders: give a table of labels, or 'folders' for one a writer")
    logger.warning("Taking each page's writer from its file name, before the first '-' or '_'")
    return [{re.split("[-_]", PurePosixPath(file_of(page)).stem)[0]} - {""} for page in pages]


def _from_rows(rows: list[tuple[str, str]], index: PageIndex, pages: list[str]) -> tuple[list[set[str]], list[str]]:
    spelling = _one_spelling(dict.fromkeys(label for _, label in rows))
    by_file: dict[str, set[str]] = {}
    by_page: dict[str, set[str]] = {}  # from the rows that give a page's number
    absent = []
    for name, label in rows:
        matches = index.matches(name)
        if len(matches) > 1:
            raise ValueError(f"the label table's {name!r} could mean any of {_listed(matches)}; give its folder too")
        if not matches:
            absent.append(name)
            continue
        labels = (by_file if file_of(name) == name else by_page).setdefault(matches[0], set())
        if label.casefold() not in _NO_LABEL:
            labels.add(spelling[label])
    # A file's label serves all its pages but those with rows of their own, even if these give no label.
    return [by_page[page] if page in by_page else by_file.get(file_of(page), set()) for page in pages], absent


def _one_spelling(labels: Iterable[str]) -> dict[str, str]:
    variants = defaultdict(set)
    for label in labels:
        plain = " ".join(unicodedata.normalize("NFKC", label).casefold().split())
        variants[_WHOLE_NUMBER.sub(r"\1", plain)].add(label)
    doubtful = [min(variants[word]) for word in sorted(_PERHAPS_NO_LABEL & variants.keys())]
    _warn("Labels that count as one writer each; leave the cell empty where the writer is not known", doubtful)
    merged = [" = ".join(sorted(group)) for group in variants.values() if len(group) > 1]
    _warn("Labels that differ only in case, spacing or form, which count as one", merged)
    return {label: min(group) for group in variants.values() for label in group}


def _warn(what: str, names: Collection[str]) -> None:
    if names:
        logger.warning("%s (%d): %s", what, len(names), _listed(names))


def _listed(names: Collection[str]) -> str:
    return ", ".join(list(names)[:_NAMES_SHOWN]) + (", ..." if len(names) > _NAMES_SHOWN else "")
