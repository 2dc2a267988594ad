"""The one way to the bytes of a page or of its XML."""

import os
import stat
from collections.abc import Iterator
from contextlib import contextmanager
from typing import BinaryIO

from PIL import Image, UnidentifiedImageError

from .errors import UnreadablePageError
from .limits import TOO_MANY_PIXELS

_START_BYTES = 1024


@contextmanager
def open_source(path: str | os.PathLike[str]) -> Iterator[tuple[BinaryIO, bytes]]:
    """The file and its first bytes. Whatever goes wrong with it becomes an UnreadablePageError."""
    try:
        status = os.stat(path)
        if not stat.S_ISREG(status.st_mode) and not stat.S_ISDIR(status.st_mode):  # A pipe would wait for ever.
            raise UnreadablePageError("it is not a regular file")
        with open(path, "rb") as file:
            if not (start := file.read(_START_BYTES)):
                raise UnreadablePageError("the file is empty")
            yield file, start
    except Exception as error:  # Pillow's decoders raise many types on damaged files.
        raise UnreadablePageError(_cause(error), os.fspath(path)) from error


def _cause(error: Exception) -> str:
    if isinstance(error, UnreadablePageError):
        return error.cause
    if isinstance(error, Image.DecompressionBombError):
        return TOO_MANY_PIXELS
    if isinstance(error, MemoryError):
        return "there is not enough memory to decode it"
    if isinstance(error, UnidentifiedImageError):
        return "the file is truncated, or not an image in a supported format"
    if isinstance(error, OSError) and error.strerror:
        return error.strerror.lower()
    return f"the file is truncated or damaged ({error})"
