"""Add pages: find out which are new or changed, encode those, and commit them as they come."""

import logging
import time
from collections.abc import Callable, Iterator
from contextlib import closing
from dataclasses import replace
from itertools import count
from pathlib import PurePosixPath

from ..kernels.runtime import threads
from ..labels.names import file_of
from ..model import Model
from ..pages import Page, UnreadablePageError
from ..progress import Progress
from ..streaming import ordered_map
from .catalogue import Catalogue, Row
from .labelling import Labels, LabelSource
from .measure import Measures, measure_pages
from .results import Added
from .sources import content_hash, locate, printable

logger = logging.getLogger(__name__)
SECONDS_BETWEEN_COMMITS = 1.0


def add_pages(
    catalogue: Catalogue,
    model: Callable[[], Model],
    pages: list[Page],
    labels: LabelSource | None,
    progress: Progress,
) -> Added:
    """The model is loaded only if a page needs it."""
    with catalogue.reading() as transaction:
        stored = {row.name: row for row in transaction.rows()}
    rows = _named(_hashed(pages, stored, progress), stored)
    writers, documents = _labels(labels, pages, rows, stored)  # Now, so that a bad table costs no encoding.

    added, pending = Added(), []
    with catalogue.changing() as transaction:
        for page, row in zip(pages, rows, strict=True):
            old = stored.get(row.name)
            if old is None or (old.content_hash, old.frame) != (row.content_hash, row.frame):
                row = row._replace(writer=writers.get(row.name), document=documents.get(row.name))
                pending.append((replace(page, name=row.name), row))
                continue
            moved = old._replace(source=row.source, container=row.container, size=row.size, modified=row.modified)
            if moved != old:
                transaction.put(moved, None)
            if old.problem:
                added.left_out[old.name] = old.problem
            else:
                added.unchanged.append(old.name)
        transaction.label(
            *({name: given[name] for name in stored if given.get(name)} for given in (writers, documents))
        )
    if pending:
        _encode(catalogue, model(), pending, added, progress)
    if gone := _cut_out(rows, stored, added):
        logger.warning("Removing pages that their files no longer hold: %s", ", ".join(gone))
        with catalogue.changing() as transaction:
            transaction.remove(gone)
    return added


def _encode(
    catalogue: Catalogue, model: Model, pending: list[tuple[Page, Row]], added: Added, progress: Progress
) -> None:
    finished: list[tuple[Row, Measures | None]] = []

    def commit() -> float:
        batch, finished[:] = finished[:], []
        with catalogue.changing() as transaction:
            for row, measures in batch:
                transaction.put(row, measures)
        return time.monotonic() + SECONDS_BETWEEN_COMMITS

    due = time.monotonic() + SECONDS_BETWEEN_COMMITS
    progress("Encoding pages", 0, len(pending))
    with closing(measure_pages(model, [page for page, _ in pending])) as outcomes:
        try:
            for done, ((_, row), (_, measured, error)) in enumerate(zip(pending, outcomes, strict=True), start=1):
                if error is None:
                    finished.append((row, measured))
                    added.encoded.append(row.name)
                else:
                    logger.warning("Skipped %s: %s", row.name, error.problem)
                    added.left_out[row.name] = error.problem
                    if not isinstance(error, UnreadablePageError):  # That may pass, so it must not cost a vector.
                        finished.append((row._replace(problem=error.problem), None))
                if time.monotonic() >= due:
                    due = commit()
                progress("Encoding pages", done, len(pending))
        finally:
            if finished:
                commit()


def _cut_out(rows: list[Row], stored: dict[str, Row], added: Added) -> list[str]:
    """The stored pages of files that have changed, were read without fault, and have fewer pages now."""
    hashes, names = {row.source: row.content_hash for row in rows if row.source}, {row.name for row in rows}
    for row in rows:
        if added.left_out.get(row.name, "").startswith(UnreadablePageError.kind):
            hashes.pop(row.source or b"", None)
    return [
        old.name
        for old in stored.values()
        if old.source in hashes and old.content_hash != hashes[old.source] and old.name not in names
    ]


def _hashed(pages: list[Page], stored: dict[str, Row], progress: Progress) -> list[Row]:
    """A file whose size and time are the stored ones is not read."""
    known = {(row.source, row.size, row.modified): row.content_hash for row in stored.values()}

    def hashed(page: Page) -> Row:
        row = locate(page)
        digest = known.get((row.source, row.size, row.modified)) if row.source else None
        return row._replace(content_hash=digest or content_hash(page, row))

    rows, started = [], time.monotonic()
    for row in ordered_map(hashed, pages, threads.count()):
        rows.append(row)
        if time.monotonic() > started + 1:
            progress("Checking files", len(rows), len(pages))
    return rows


def _named(rows: list[Row], stored: dict[str, Row]) -> list[Row]:
    """A stored file keeps its name, also when it has moved. Any other takes the first name that is free."""
    by_place = {(row.source, row.frame): row.name for row in stored.values()}
    names = [by_place.get((row.source, row.frame)) if row.source else None for row in rows]
    taken = set(names)

    def is_free(name: str, row: Row) -> bool:
        old = stored.get(name, row)
        return name not in taken and (old.content_hash, old.frame) == (row.content_hash, row.frame)

    named = []
    for row, name in zip(rows, names, strict=True):
        name = name or next(name for name in _possible_names(row) if is_free(name, row))
        taken.add(name)
        named.append(row._replace(name=name))
    return named


def _possible_names(row: Row) -> Iterator[str]:
    """The page's own name, then with more and more of its folders, then with a number."""
    yield row.name
    if row.file:
        for folder in row.file.parents[len(PurePosixPath(file_of(row.name)).parts) :]:
            number = row.name.removeprefix(file_of(row.name))
            yield printable(row.file.relative_to(folder).as_posix()) + number
    yield from (f"{row.name} ({number})" for number in count(2))


def _labels(
    labels: LabelSource | None, pages: list[Page], rows: list[Row], stored: dict[str, Row]
) -> tuple[Labels, Labels]:
    if labels is None:
        return {}, {}
    if labels.is_table:
        return labels.read(sorted({*stored, *(row.name for row in rows)}))
    writers, _ = labels.read([printable(page.name) for page in pages])  # The folders that a name gained are no writers.
    return {row.name: writers[printable(page.name)] for page, row in zip(pages, rows, strict=True)}, {}
