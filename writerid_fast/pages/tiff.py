"""Which frames of a TIFF file are pages, and the way to each without parsing all before it."""

import io
import logging
import os
import struct
from collections.abc import Iterator
from typing import BinaryIO, NamedTuple

from PIL import Image, UnidentifiedImageError
from PIL.TiffImagePlugin import TiffImageFile

from .limits import check_page_count

SIGNATURES = (b"II", b"MM")
WHOLE_SIGNATURES = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")
_THUMBNAIL_OR_MASK, _MARKED_AS_PAGE = 0b101, 0b010
_BIG_TIFF = 43
logging.getLogger("tifffile").addHandler(logging.NullHandler())  # A page that it cannot read is named with the cause.


def page_frames(file: BinaryIO) -> list[int]:
    frames = len(_directories(file))
    return [0] if frames <= 1 else list(_pages(file, frames)) or [0]  # Most files are spared parsing their tags.


def open_frame(file: BinaryIO, frame: int) -> Image.Image:
    """Pillow's own `seek` parses every tag of every earlier frame, which makes reading a book quadratic."""
    if frame:
        directories = _directories(file, frame + 1)
        if len(directories) <= frame:
            raise EOFError("the page's directory is missing")
        file = _StartingAt(file, directories[frame])
    file.seek(0)
    if file.read(4) == b"MM\0+":
        raise UnidentifiedImageError  # Pillow would read it as an ordinary TIFF.
    image = Image.open(file, formats=["TIFF"])
    assert isinstance(image, TiffImageFile)
    if image.tag_v2.next == image.tag_v2.offset:
        raise EOFError("the page's directory is cut")  # Pillow only warns, and may give a black page.
    return image


class _Layout(NamedTuple):
    """How a file writes a directory's count of entries and an offset, and how long an entry is."""

    n_entries: struct.Struct
    offset: struct.Struct
    entry_bytes: int

    @classmethod
    def of(cls, file: BinaryIO) -> "_Layout":
        file.seek(0)
        start = file.read(4)
        order = "<" if start.startswith(b"II") else ">"
        n_entries, offset, entry_bytes = ("Q", "Q", 20) if _BIG_TIFF in start[2:] else ("H", "L", 12)
        return cls(struct.Struct(order + n_entries), struct.Struct(order + offset), entry_bytes)


class _StartingAt(io.BufferedReader):
    """The file, with a header that names another directory as its first."""

    def __init__(self, file: BinaryIO, directory: int) -> None:
        offset = _Layout.of(file).offset
        file.seek(0)
        self._header = file.read(offset.size) + offset.pack(directory)
        super().__init__(
            io.BytesIO(file.getvalue()) if isinstance(file, io.BytesIO) else io.FileIO(file.fileno(), closefd=False)
        )
        self.seek(0)

    def read(self, size: int | None = -1) -> bytes:
        start, data = self.tell(), super().read(size)
        header = self._header[start : start + len(data)]
        return header + data[len(header) :] if header else data


def _directories(file: BinaryIO, most: int | None = None) -> list[int]:
    """Where each frame's directory begins, as far as the chain of them can be followed."""
    layout, size = _Layout.of(file), file.seek(0, os.SEEK_END)

    def number(kind: struct.Struct, position: int) -> int:
        if position + kind.size > size:
            return 0
        file.seek(position)
        return kind.unpack(file.read(kind.size))[0]

    starts: dict[int, None] = {}
    start = number(layout.offset, layout.offset.size)  # The header's first half is as long as an offset.
    while start and start not in starts and len(starts) != most:
        starts[start] = None
        check_page_count(len(starts))
        entries = layout.entry_bytes * number(layout.n_entries, start)
        start = number(layout.offset, start + layout.n_entries.size + entries)
    return list(starts)


def _pages(file: BinaryIO, frames: int) -> Iterator[int]:
    import tifffile

    file.seek(0)
    previous_size = (0, 0)
    with tifffile.TiffFile(file) as tiff:
        for frame in range(frames):
            try:
                page = tiff.pages.get(frame).aspage()
            except Exception:  # noqa: BLE001  # The file is cut: list this frame to have it reported, and keep the rest.
                yield frame
                return
            kind, size = page.subfiletype, (page.imagewidth, page.imagelength)
            is_level = not kind & _MARKED_AS_PAGE and _is_half(size, previous_size)
            if not (kind & _THUMBNAIL_OR_MASK or is_level):
                yield frame
            previous_size = size


def _is_half(size: tuple[int, int], previous: tuple[int, int]) -> bool:
    """Many pyramids do not mark their levels, but each is half the one before."""
    return size != previous and all(abs(2 * side - before) <= 1 for side, before in zip(size, previous, strict=True))
