"""Where a page comes from: its file, the hash of its content, its document, and the way back to its pixels."""

import os
import sys
from collections import Counter
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import replace
from functools import lru_cache
from pathlib import PurePosixPath

import numpy as np

from ...pages import Page, UnreadablePageError
from ...pages.digests import pixel_digest
from ...pages.find import page_name
from ...pages.labels import ListedPage
from ...pages.named import NamedFile
from ...pages.read import read_frame
from ...pages.selection import cut
from ...storage.identity import Stamp, file_digest, stamp_of
from ..results import StoredPage
from .catalogue import PageRow
from .regions import Box, glosses_among


def locate(page: Page) -> PageRow:
    """A row that says where the page lies. Nothing is read."""
    if page.file is None:
        return PageRow(printable(page.name))
    found = NamedFile(os.fspath(page.file), page.name, page.own_name or page.name, page.place, page.layout)
    return locate_frame(found, 1, page.frame, page.in_book)


def locate_frame(found: NamedFile, number: int, frame: int, in_book: bool) -> PageRow:
    """The file's page with that `number`, which is only for its names."""
    container, position, link = found.place
    container = container or (found.path if in_book else os.path.dirname(found.path)).replace(os.sep, "/")
    size, modified, inode = stamp_of(found.path)
    return PageRow(
        printable(page_name(found.name, number)),
        os.fsencode(found.path),
        frame,
        sys.intern(printable(container)),  # Many rows share it.
        size,
        modified,
        inode=inode,
        own_name=printable(page_name(found.own_name, number)),
        position=position,
        link=link,
        layout=os.fsencode(found.layout) if found.layout else None,
    )


def listed(row: PageRow) -> ListedPage:
    """As labels are matched to it. A page without a file is known by its name alone, and so is a region."""
    if row.part_of:
        return ListedPage(row.name, row.name, is_region=True)
    return ListedPage.at(row.name, row.own_name or row.name, os.fsdecode(row.source or ""), row.container)


def page_of(row: PageRow, read: Callable[..., np.ndarray]) -> Page:
    """With the selection that it was or will be encoded with. For a region, `read` gives the pixels of its box."""
    page = Page(row.name, read, row.file, row.frame, layout=os.fsdecode(row.layout) if row.layout else None)
    if row.part_of is None:
        return page
    mask, shape = None, (Box.of(row).page_height, Box.of(row).page_width)
    if row.own_name:
        with suppress(UnreadablePageError, KeyError):  # Without its XML, all of the box is shown.
            _, mask = glosses_among(page.lines(shape), shape)[row.own_name]
    return replace(page, layout=None, mask=mask)


def layout_version(layout: bytes | None, known: str | None = None) -> str | None:
    """The hash of an XML file, and then its stamp, which spares hashing it again while it is as was `known`."""
    if layout is None:
        return None
    stamp = " {} {} {}".format(*stamp_of(layout))
    return known if known and known.endswith(stamp) else file_hash(layout) + stamp


def content_hash(page: Page, row: PageRow) -> str:
    """SHA-256 of the page's file, or of its pixels if it has none. Empty if the file cannot be read."""
    return pixel_digest(page.read()) if row.source is None else file_hash(row.source)


def file_hash(source: bytes | None) -> str:
    """Empty if the file cannot be read."""
    try:
        return _file_hash(source or b"", stamp_of(source))
    except OSError:
        return ""


def read_stored(page: StoredPage, colour: bool = False) -> np.ndarray:
    """The pixels that were indexed, and of a region those in its box."""
    if page.source is None:
        raise UnreadablePageError("no file is known to hold it", page.name)
    pixels = read_frame(page.source, page.frame, colour)
    if file_hash(os.fsencode(page.source)) != page.content_hash:
        raise UnreadablePageError(f"{page.source} has changed since it was indexed", page.name)
    return cut(pixels, page.box) if page.box else pixels


def document_names(containers: Iterable[str]) -> dict[str, str]:
    """A name for each folder or multi-page file: the end of its path, as long as tells it from the others."""
    parts = {container: PurePosixPath(container).parts for container in containers}
    lengths = dict.fromkeys(parts, 1)
    while True:
        names = {container: str(PurePosixPath(*parts[container][-length:])) for container, length in lengths.items()}
        uses = Counter(names.values())
        if len(uses) == len(names):
            return names
        for container, name in names.items():
            lengths[container] += uses[name] > 1


def printable(name: str) -> str:
    """File names need not be valid Unicode, but the catalogue's text must be."""
    return name if name.isascii() else os.fsencode(name).decode(errors="backslashreplace")


@lru_cache(maxsize=64)  # The pages of a book share one file. Its stamp is part of the key.
def _file_hash(source: bytes, stamp: Stamp) -> str:
    return file_digest(source)
