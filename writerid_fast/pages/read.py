"""Decode image and PDF files to upright grey uint8 pages."""

import os
from collections.abc import Iterator
from contextlib import suppress
from typing import BinaryIO

import cv2
import numpy as np
from PIL import ExifTags, Image, TiffImagePlugin, UnidentifiedImageError

from ..storage.identity import is_address
from . import opencv_decoding, pdf, tiff, tiff_samples
from .colour import to_colour
from .errors import UnreadablePageError
from .grey import from_bgr, to_grey, with_square_pixels
from .limits import check_size
from .opening import open_source

SUFFIXES = {
    "JPEG": (".jpg", ".jpeg", ".jpe", ".jfif"),
    "PNG": (".png",),
    "TIFF": (".tif", ".tiff", ".ptif"),
    "JPEG2000": (".jp2", ".j2k", ".jpx", ".jpf"),
    "BMP": (".bmp",),
    "PPM": (".pbm", ".pgm", ".ppm", ".pnm"),
    "GIF": (".gif",),
    "WEBP": (".webp",),
    "AVIF": (".avif",),
    "HEIF": (".heic", ".heif"),
}
_HEIC_BRANDS = (b"heic", b"heix", b"heim", b"heis", b"hevc", b"hevx")
# For each EXIF orientation: whether to transpose, and then OpenCV's code for the axes to flip.
_UPRIGHT = {2: (False, 1), 3: (False, -1), 4: (False, 0), 5: (True, None), 6: (True, 1), 7: (True, -1), 8: (True, 0)}


def read_pages(path: str | os.PathLike[str]) -> Iterator[np.ndarray]:
    """Yield each page of an image or PDF file as upright grey uint8, with transparent parts white.

    Raises a ValueError that names the file and the cause if it cannot be read.
    """
    for frame in page_frames(path):
        yield read_frame(path, frame)


def page_frames(path: str | os.PathLike[str]) -> list[int]:
    """The frames of a file that are pages. Only headers are read, so a damaged page may yet be listed."""
    if is_address(path):  # A canvas is one page.
        return [0]
    with open_source(path) as (file, start):
        if _is_pdf(start):
            return pdf.page_frames(file)
        # Further frames in other formats are previews or animation.
        return tiff.page_frames(file) if start.startswith(tiff.SIGNATURES) else [0]


def read_frame(path: str | os.PathLike[str], frame: int, colour: bool = False) -> np.ndarray:
    """One frame of a file as upright grey uint8. With `colour` it is RGB, where the file has colours."""
    with open_source(path) as (file, start):
        if _is_pdf(start):
            return pdf.read_frame(file, frame, colour)
        try:
            image = _open_image(file, start, frame)
        except (UnidentifiedImageError, SyntaxError):
            if not start.startswith(tiff.WHOLE_SIGNATURES):
                raise
            return _as_shown(*tiff_samples.read_frame(file, frame))
        with image:
            check_size(*image.size)
            if isinstance(image, TiffImagePlugin.TiffImageFile) and tiff_samples.is_beyond_pillow(image):
                return _as_shown(*tiff_samples.read_frame(file, frame))
            return _decoded(image, file, colour)


def _decoded(image: Image.Image, file: BinaryIO, colour: bool) -> np.ndarray:
    density = next(
        (image.info[key] for key in ("jfif_density", "dpi", "aspect", "resolution") if key in image.info), (1, 1)
    )
    if not colour and (pixels := opencv_decoding.decode(image, file)) is not None:
        return _as_shown(pixels if pixels.ndim == 2 else from_bgr(pixels), density, 1)
    if getattr(image, "tag_v2", {}).get(ExifTags.Base.Orientation) in (5, 6, 7, 8):  # Pillow turns a TIFF by itself.
        density = density[::-1]
    pixels, tags = (to_colour if colour else to_grey)(image), image.getexif()
    if density[0] == density[1]:
        density = tags.get(ExifTags.Base.XResolution, 1), tags.get(ExifTags.Base.YResolution, 0)
    return _as_shown(pixels, density, tags.get(ExifTags.Base.Orientation, 1))


def _as_shown(pixels: np.ndarray, density: tuple[float, float], orientation: int) -> np.ndarray:
    with suppress(TypeError, ZeroDivisionError):  # A tag may hold anything.
        pixels = with_square_pixels(pixels, float(density[0]), float(density[1]))
    return _upright(pixels, orientation)


def _open_image(file: BinaryIO, start: bytes, frame: int) -> Image.Image:
    """Given a name and not a file, Pillow maps uncompressed images into memory, which garbles those that are turned."""
    if start.startswith(tiff.SIGNATURES):
        return tiff.open_frame(file, frame)
    if start[4:8] == b"ftyp" and any(brand in start[8:40] for brand in _HEIC_BRANDS):
        return _open_heic(file)
    if start[8:15] == b"WEBPVP8":  # Pillow makes room for two whole pictures before it tells their size.
        check_size(*_webp_size(start))
    image = Image.open(file, formats=[name for name in SUFFIXES if name != "HEIF"])
    image.seek(frame)
    return image


def _open_heic(file: BinaryIO) -> Image.Image:
    try:
        from pillow_heif import HeifImageFile
    except ImportError as error:
        raise UnreadablePageError("HEIC needs an extra: pip install 'writerid-fast[heic]'") from error
    file.seek(0)
    return HeifImageFile(file)


def _is_pdf(start: bytes) -> bool:
    return start.lstrip(b"\xef\xbb\xbf\0 \t\r\n").startswith(b"%PDF-")


def _webp_size(start: bytes) -> tuple[int, int]:
    """From the header of an extended, a lossless or a lossy file."""
    layouts = {b"X": (24, 24, 24, 1), b"L": (21, 14, 14, 1), b" ": (26, 16, 14, 0)}
    offset, field_bits, size_bits, least = layouts[start[15:16]]
    fields = int.from_bytes(start[offset : offset + 6], "little")
    return fields % 2**size_bits + least, (fields >> field_bits) % 2**size_bits + least


def _upright(pixels: np.ndarray, orientation: int) -> np.ndarray:
    transpose, flip = _UPRIGHT.get(orientation, (False, None))
    if transpose:
        pixels = cv2.transpose(pixels)
    return pixels if flip is None else cv2.flip(pixels, flip, pixels)
