"""Where a page comes from: its file, the hash of its content, its document, and the way back to its pixels."""

import os
import sys
from collections import Counter
from collections.abc import Iterable
from functools import lru_cache
from pathlib import Path, PurePosixPath

import numpy as np

from ...pages import Page, UnreadablePageError
from ...pages.digests import pixel_digest
from ...pages.labels import ListedPage
from ...pages.read import read_frame
from ...storage.identity import Stamp, file_digest, stamp_of
from ..results import StoredPage
from .catalogue import PageRow


def locate(page: Page) -> PageRow:
    """A row that says where the page lies. Nothing is read."""
    if page.file is None:
        return PageRow(printable(page.name))
    return locate_frame(page.name, page.own_name or page.name, page.file, page.frame, page.in_book)


def locate_frame(name: str, own_name: str, file: Path, frame: int, in_book: bool) -> PageRow:
    container = sys.intern(printable((file if in_book else file.parent).as_posix()))  # Many rows share it.
    size, modified, inode = stamp_of(source := os.fsencode(file))
    return PageRow(printable(name), source, frame, container, size, modified, inode=inode, own_name=printable(own_name))


def listed(row: PageRow) -> ListedPage:
    """As labels are matched to it. A page without a file is known by its name alone."""
    return ListedPage(row.name, row.own_name or row.name, os.fsdecode(row.source) if row.source else None)


def content_hash(page: Page, row: PageRow) -> str:
    """SHA-256 of the page's file, or of its pixels if it has none. Empty if the file cannot be read."""
    return pixel_digest(page.read()) if row.source is None else file_hash(row.source)


def file_hash(source: bytes | None) -> str:
    """Empty if the file cannot be read."""
    try:
        return _file_hash(source or b"", stamp_of(source))
    except OSError:
        return ""


def read_stored(page: StoredPage) -> np.ndarray:
    """The pixels that were indexed."""
    if page.source is None:
        raise UnreadablePageError("no file is known to hold it", page.name)
    pixels = read_frame(page.source, page.frame)
    if file_hash(os.fsencode(page.source)) != page.content_hash:
        raise UnreadablePageError(f"{page.source} has changed since it was indexed", page.name)
    return pixels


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
