"""The one way to the bytes of a page or of its XML."""

import io
import os
import stat
from collections.abc import Iterator
from contextlib import contextmanager
from typing import BinaryIO

from PIL import Image, UnidentifiedImageError

from ..storage.archives import ArchiveError, archived
from ..storage.identity import is_address
from .errors import UnreadablePageError
from .iiif.cache import cached, forget
from .limits import TOO_MANY_PIXELS

_START_BYTES = 1024


@contextmanager
def open_source(source: str | os.PathLike[str]) -> Iterator[tuple[BinaryIO, bytes]]:
    """A file on the disk, in an archive or at an address, and its first bytes.

    Whatever goes wrong with it becomes an UnreadablePageError.
    """
    source = os.fspath(source)
    try:
        with _opened(source) as file:
            if not (start := file.read(_START_BYTES)):
                raise UnreadablePageError("the file is empty")
            yield file, start
    except Exception as error:  # Pillow's decoders raise many types on damaged files.
        if is_address(source):
            forget(source)
        raise UnreadablePageError(cause_of(error), source) from error


def _opened(source: str) -> BinaryIO:
    if is_address(source):
        return cached(source).open("rb")
    if found := archived(source):
        return io.BytesIO(found[0].read(found[1]))
    status = os.stat(source)
    if not stat.S_ISREG(status.st_mode) and not stat.S_ISDIR(status.st_mode):  # A pipe would wait for ever.
        raise UnreadablePageError("it is not a regular file")
    return open(source, "rb")


def cause_of(error: Exception) -> str:
    if isinstance(error, UnreadablePageError):
        return error.cause
    if isinstance(error, ArchiveError):
        return str(error)
    if isinstance(error, Image.DecompressionBombError):
        return TOO_MANY_PIXELS
    if isinstance(error, MemoryError):
        return "there is not enough memory to decode it"
    if isinstance(error, UnidentifiedImageError):
        return "the file is truncated, or not an image in a supported format"
    if isinstance(error, OSError) and error.strerror:
        return error.strerror.lower()
    return f"the file is truncated or damaged ({error})"
