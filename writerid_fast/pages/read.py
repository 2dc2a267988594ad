"""Decode image files to upright grey uint8 pages."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import count
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps, TiffImagePlugin, UnidentifiedImageError

from .errors import UnreadablePageError
from .grey import to_grey

MAX_PIXELS = 150_000_000  # An A2 sheet at 600 dpi has 139 million.
SUFFIXES = {
    "JPEG": (".jpg", ".jpeg", ".jpe", ".jfif"),
    "PNG": (".png",),
    "TIFF": (".tif", ".tiff", ".ptif"),
    "JPEG2000": (".jp2", ".j2k", ".jpx", ".jpf"),
    "BMP": (".bmp",),
    "PPM": (".pbm", ".pgm", ".ppm", ".pnm"),
    "GIF": (".gif",),
    "WEBP": (".webp",),
}
_TOO_LARGE = f"the image has more than the limit of {MAX_PIXELS // 10**6} megapixels"
_NEW_SUBFILE_TYPE, _THUMBNAIL_OR_MASK, _MARKED_AS_PAGE = 254, 0b101, 0b010


def read_pages(path: str | os.PathLike[str]) -> Iterator[np.ndarray]:
    """Yield each page of an image file as upright grey uint8, with transparent parts white.

    Raises a ValueError that names the file and the cause if it cannot be read.
    """
    for frame in page_frames(Path(path)):
        yield read_frame(Path(path), frame)


def page_frames(path: Path) -> list[int]:
    """The frames of a file that are pages. Only headers are read."""
    with _open(path) as image:
        if not isinstance(image, TiffImagePlugin.TiffImageFile):
            return [0]  # Further frames in other formats are previews or animation.
        return list(_tiff_pages(image)) or [0]


def read_frame(path: Path, frame: int) -> np.ndarray:
    """One frame of a file as upright grey uint8."""
    with _open(path) as image:
        image.seek(frame)
        if isinstance(image, TiffImagePlugin.TiffImageFile) and image.tag_v2.next == image.tag_v2.offset:
            raise EOFError("the page's directory is cut")  # Pillow only warns, and may give a black page.
        if image.width * image.height > MAX_PIXELS:
            raise Image.DecompressionBombError
        image.draft("L", None)  # A JPEG decodes three times as fast without its colours.
        image.decodermaxblock = 1 << 22  # type: ignore[attr-defined]  # Fewer reads, so fewer waits for the GIL.
        image.load()
        ImageOps.exif_transpose(image, in_place=True)
        return to_grey(image)


def _tiff_pages(image: TiffImagePlugin.TiffImageFile) -> Iterator[int]:
    previous_size = (0, 0)
    for frame in count():
        try:
            image.seek(frame)
        except Exception:  # noqa: BLE001  # The file is cut: list this frame to have it reported, and keep the rest.
            yield frame
            return
        kind = image.tag_v2.get(_NEW_SUBFILE_TYPE, 0)
        is_level = not kind & _MARKED_AS_PAGE and _is_half(image.size, previous_size)
        if not (kind & _THUMBNAIL_OR_MASK or is_level):
            yield frame
        previous_size = image.size
        if not image.tag_v2.next:  # Not n_frames, which takes a cut between two frames for the end of the file.
            return


def _is_half(size: tuple[int, int], previous: tuple[int, int]) -> bool:
    """Many pyramids do not mark their levels, but each is half the one before."""
    return size != previous and all(abs(2 * side - before) <= 1 for side, before in zip(size, previous, strict=True))


@contextmanager
def _open(path: Path) -> Iterator[Image.Image]:
    try:
        # Given a name, Pillow maps uncompressed files into memory, which garbles those that are turned.
        with path.open("rb") as file, Image.open(file, formats=list(SUFFIXES)) as image:
            yield image
    except MemoryError:
        raise
    except Exception as error:  # Pillow's decoders raise many types on damaged files.
        raise UnreadablePageError(_cause(path, error), str(path)) from error


def _cause(path: Path, error: Exception) -> str:
    if isinstance(error, Image.DecompressionBombError):
        return _TOO_LARGE
    if isinstance(error, UnidentifiedImageError):
        if path.stat().st_size == 0:
            return "the file is empty"
        if path.suffix.lower() == ".pdf":
            return "PDF is not supported; extract its images first, for example with pdfimages"
        return "the file is truncated, or not an image in a supported format"
    if isinstance(error, OSError) and error.strerror:
        return error.strerror.lower()
    return f"the file is truncated or damaged ({error})"
