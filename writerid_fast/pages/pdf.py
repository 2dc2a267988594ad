"""The pages of a PDF file as a viewer shows them. A scan is its image's own pixels, where nothing changes their look."""

import io
import math
import mmap
import os
import re
import threading
from collections.abc import Iterator
from contextlib import closing, contextmanager
from functools import lru_cache
from typing import Any, BinaryIO, NamedTuple

import numpy as np
from PIL import Image

from ..storage.identity import Stamp, stamp_of
from .colour import to_colour
from .errors import UnreadablePageError
from .grey import to_grey, with_square_pixels
from .limits import check_page_count, check_size

_LEAST_DPI = 300
_LONGEST_SIDE_DRAWN = 5000  # Pixels, which a page box of several metres gets in place of the least resolution.
_LARGE_SHARE = 0.05  # Of the largest image's area; a smaller one, such as a logo, does not set the resolution.
_NEGLIGIBLE_CROP = 0.01  # Page boxes are often rounded to whole points.
_RECTANGLE_SEGMENTS = 5
_MOST_SKEW = 0.03
_MASK_OR_DECODE = re.compile(rb"/(?:S?Mask|Decode)(?!Parms|\s*/None)")
_WHOLE_FILES = {"DCTDecode": "JPEG", "JPXDecode": "JPEG2000"}
_BILEVEL_FILTERS = {"CCITTFaxDecode", "JBIG2Decode"}
_TAIL_BYTES = 1 << 16

# PDFium is not thread-safe, even between documents. A fork waits, so that the child finds it at rest.
_pdfium_in_use = threading.Lock()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=_pdfium_in_use.acquire, after_in_parent=_pdfium_in_use.release, after_in_child=_pdfium_in_use.release
    )


class _Placed(NamedTuple):
    """An image, and the matrix that takes its unit square onto the page."""

    image: Any
    matrix: Any

    @property
    def extent(self) -> tuple[float, float]:
        a, b, c, d, _, _ = self.matrix.get()
        return math.hypot(a, b), math.hypot(c, d)

    @property
    def area(self) -> float:
        a, b, c, d, _, _ = self.matrix.get()
        return abs(a * d - b * c)

    @property
    def is_level(self) -> bool:
        """Whether its sides run along the page's, or nearly."""
        a, b, c, d, _, _ = map(abs, self.matrix.get())
        return min(a, b) <= _MOST_SKEW * max(a, b) and min(c, d) <= _MOST_SKEW * max(c, d)


def page_frames(file: BinaryIO) -> list[int]:
    with _document(file) as document:
        check_page_count(len(document))
        return list(range(len(document)))


def read_frame(file: BinaryIO, frame: int, colour: bool) -> np.ndarray:
    with _document(file) as document, closing(document[frame]) as page:
        images, is_altered = _contents(page)
        for placed in images:
            check_size(*placed.image.get_px_size())
        if len(images) != 1 or is_altered or not images[0].is_level:
            return _drawn(page, images, colour)
        [scan], box, degrees = images, page.get_bbox(), page.get_rotation()
        image = _extracted(scan.image, _may_have_masks(file))
    with image:  # Decoded out here, so that other threads can have PDFium meanwhile.
        pixels = with_square_pixels((to_colour if colour else to_grey)(image), *np.divide(image.size, scan.extent))
        return np.ascontiguousarray(np.rot90(_as_placed(pixels, scan.matrix, box), -degrees // 90))


@contextmanager
def _document(file: BinaryIO) -> Iterator[Any]:
    # PDFium would mend a cut file, and say nothing of the pages and images that it has lost.
    file.seek(max(0, file.seek(0, os.SEEK_END) - _TAIL_BYTES))
    if b"%%EOF" not in file.read().rstrip(b"\0 \r\n")[-1024:]:
        raise UnreadablePageError("the file is truncated")
    with _pdfium_in_use:
        try:
            import pypdfium2
        except ImportError as error:
            raise UnreadablePageError("PDF needs an extra: pip install 'writerid-fast[pdf]'") from error
        try:
            document = pypdfium2.PdfDocument(_content(file))
        except pypdfium2.PdfiumError as error:
            if error.err_code in (pypdfium2.raw.FPDF_ERR_PASSWORD, pypdfium2.raw.FPDF_ERR_SECURITY):
                raise UnreadablePageError("the PDF is encrypted; save a copy without its password") from error
            raise
        with closing(document):
            yield document


def _contents(page: Any) -> tuple[list[_Placed], bool]:
    """The page's images, and whether anything is drawn on them or alters them.

    Text does not count, since it is print or an OCR layer, and nor does a rectangle behind the images.
    """
    from pypdfium2 import raw

    images: list[_Placed] = []
    is_altered = any(kind != raw.FPDF_ANNOT_LINK for kind in _annotations(page))
    for item in page.get_objects([raw.FPDF_PAGEOBJ_IMAGE, raw.FPDF_PAGEOBJ_PATH, raw.FPDF_PAGEOBJ_SHADING]):
        if item.type != raw.FPDF_PAGEOBJ_IMAGE:
            is_altered |= bool(images) or raw.FPDFPath_CountSegments(item) > _RECTANGLE_SEGMENTS
            continue
        matrix, part = item.get_matrix(), item
        while part is not None:
            # PDFium drops a clip that cuts nothing.
            is_clipped = raw.FPDFClipPath_CountPaths(raw.FPDFPageObj_GetClipPath(part)) > 0
            is_altered |= is_clipped or bool(raw.FPDFPageObj_HasTransparency(part))
            matrix, part = matrix if part is item else matrix.multiply(part.get_matrix()), part.container
        images.append(_Placed(item, matrix))
    return [placed for placed in images if placed.area], is_altered


def _annotations(page: Any) -> Iterator[int]:
    """Their kinds."""
    from pypdfium2 import raw

    for number in range(raw.FPDFPage_GetAnnotCount(page)):
        kind = raw.FPDFAnnot_GetSubtype(annotation := raw.FPDFPage_GetAnnot(page, number))
        raw.FPDFPage_CloseAnnot(annotation)
        yield kind


def _content(file: BinaryIO) -> str | bytes:
    """Its path, or its bytes if it lies in an archive."""
    return file.getvalue() if isinstance(file, io.BytesIO) else os.path.abspath(os.fsdecode(file.name))


def _may_have_masks(file: BinaryIO) -> bool:
    """Or decode arrays. PDFium does not tell, but an image's dictionary is never compressed, so the file's bytes do."""
    content = _content(file)
    return _mentions_masks(content, stamp_of(content) if isinstance(content, str) else Stamp())


@lru_cache(maxsize=2)  # The stamp is part of the key.
def _mentions_masks(content: str | bytes, stamp: Stamp) -> bool:
    if isinstance(content, bytes):
        return bool(_MASK_OR_DECODE.search(content))
    with open(content, "rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
        return bool(_MASK_OR_DECODE.search(data))


def _extracted(image: Any, may_have_mask: bool) -> Image.Image:
    """A plain JPEG is left to the decoder that its own file would get, since any change of a pixel changes the vector."""
    from pypdfium2 import PdfMatrix, raw

    filters, colours = image.get_filters(skip_simple=True), image.get_metadata().colorspace
    plain = raw.FPDF_COLORSPACE_DEVICEGRAY, raw.FPDF_COLORSPACE_DEVICERGB, raw.FPDF_COLORSPACE_ICCBASED
    is_plain = not may_have_mask and (
        colours in plain or (filters, colours) == (["JPXDecode"], raw.FPDF_COLORSPACE_UNKNOWN)
    )
    if len(filters) == 1 and filters[0] in _WHOLE_FILES:
        opened = Image.open(io.BytesIO(image.get_data(decode_simple=True)), formats=[_WHOLE_FILES[filters[0]]])
        check_size(*opened.size)
        if is_plain and opened.mode in ("L", "RGB"):
            return opened
        with opened:
            opened.draft("L", (1, 1))
            opened.load()  # PDFium would fill a cut image with grey, and say nothing.
    if _BILEVEL_FILTERS.intersection(filters) and is_plain:
        bitmap = image.get_bitmap()  # Several times as fast as drawing it.
    else:
        image.set_matrix(PdfMatrix().scale(*image.get_px_size()))
        bitmap = image.get_bitmap(render=True, scale_to_original=False)  # With its mask and palette.
    bitmap.warn_on_close = False  # The pixels are copied first.
    with closing(bitmap):
        return bitmap.to_pil().copy()


def _as_placed(pixels: np.ndarray, matrix: Any, box: tuple[float, float, float, float]) -> np.ndarray:
    """The part that lies within the page's box, turned and mirrored as on the page. A slight skew is not applied."""
    a, b, c, d, _, _ = matrix.get()
    rightwards, upwards = a, d
    if abs(b) + abs(c) > abs(a) + abs(d):
        pixels, rightwards, upwards = pixels.swapaxes(0, 1), -c, -b
    pixels = pixels[:: 1 if upwards > 0 else -1, :: 1 if rightwards > 0 else -1]
    left, bottom, right, top = matrix.on_rect(0, 0, 1, 1)
    rows = _within(pixels.shape[0], (top - box[3]) / (top - bottom), (box[1] - bottom) / (top - bottom))
    return pixels[rows, _within(pixels.shape[1], (box[0] - left) / (right - left), (right - box[2]) / (right - left))]


def _within(length: int, share_before: float, share_after: float) -> slice:
    before, after = (round(length * share) if share > _NEGLIGIBLE_CROP else 0 for share in (share_before, share_after))
    return slice(before, max(0, length - after))


def _drawn(page: Any, images: list[_Placed], colour: bool) -> np.ndarray:
    """At the resolution of the finest large image, as when a scan is stored in strips or in layers."""
    width, height = page.get_size()
    scale = min(_LEAST_DPI / 72, _LONGEST_SIDE_DRAWN / max(width, height))
    largest = max((placed.area for placed in images), default=0)
    for placed in images:
        if placed.area >= _LARGE_SHARE * largest:
            scale = max(scale, min(np.divide(placed.image.get_px_size(), placed.extent)))
    check_size(math.ceil(width * scale), math.ceil(height * scale))
    with closing(page.render(scale, grayscale=not colour, rev_byteorder=colour)) as bitmap:
        return (bitmap.to_numpy()[..., :3] if colour else bitmap.to_numpy()).copy()
