"""Where a page comes from: its file, the hash of its content, its document, and the way back to its pixels."""

import hashlib
import os
from collections import Counter
from collections.abc import Iterable
from functools import lru_cache
from pathlib import Path, PurePosixPath

import numpy as np

from ..pages import Page, UnreadablePageError
from ..pages.read import read_frame
from .catalogue import Row
from .results import StoredPage


def locate(page: Page) -> Row:
    """A row that says where the page lies. Nothing is read."""
    if page.file is None:
        return Row(printable(page.name))
    container = page.file if page.in_book else page.file.parent
    row = Row(printable(page.name), os.fsencode(page.file), page.frame, printable(container.as_posix()))
    try:
        status = page.file.stat()
    except OSError:  # Reading it will tell why.
        return row
    return row._replace(size=status.st_size, modified=status.st_mtime_ns)


def content_hash(page: Page, row: Row) -> str:
    """SHA-256 of the page's file, or of its pixels if it has none. Empty if the file cannot be read."""
    if page.file is None:
        pixels = page.read()
        return hashlib.sha256(f"{pixels.shape}".encode() + pixels.tobytes()).hexdigest()
    try:
        return _file_hash(page.file, row.size, row.modified)
    except OSError:
        return ""


def read_stored(page: StoredPage) -> np.ndarray:
    """The pixels that were indexed."""
    if page.source is None:
        raise UnreadablePageError("it was not added from a file", page.name)
    pixels = read_frame(page.source, page.frame)
    status = page.source.stat()
    if _file_hash(page.source, status.st_size, status.st_mtime_ns) != page.content_hash:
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
    return os.fsencode(name).decode(errors="backslashreplace")


@lru_cache(maxsize=64)  # The pages of a book share one file. Its size and time are part of the key.
def _file_hash(file: Path, size: int | None, modified: int | None) -> str:
    with file.open("rb") as opened:
        return hashlib.file_digest(opened, "sha256").hexdigest()
