"""The pages of a PDF file: a scan as the pixels that were put in, and any other page as it is drawn."""

import io
import math
import os
import threading
from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import Any, BinaryIO, NamedTuple

import numpy as np
from PIL import Image

from .errors import UnreadablePageError
from .grey import to_grey
from .limits import check_page_count, check_size

_LEAST_DPI = 300
_LONGEST_SIDE_DRAWN = 5000  # Pixels, which a page box of several metres gets in place of the least resolution.
_LARGE_SHARE = 0.05  # Of the largest image's area; a smaller one, such as a logo, does not set the resolution.
_NEGLIGIBLE_CROP = 0.01  # Page boxes are often rounded to whole points.
_MOST_PATHS_IN_A_SCAN = 1  # A background or a frame.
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


def page_frames(file: BinaryIO) -> list[int]:
    with _document(file) as document:
        check_page_count(len(document))
        return list(range(len(document)))


def read_frame(file: BinaryIO, frame: int) -> np.ndarray:
    with _document(file) as document, closing(document[frame]) as page:
        images, n_paths = _contents(page)
        for placed in images:
            check_size(*placed.image.get_px_size())
        if len(images) != 1 or n_paths > _MOST_PATHS_IN_A_SCAN:
            return _drawn(page, images)
        [scan], box, degrees = images, page.get_bbox(), page.get_rotation()
        image = _extracted(scan.image)
    with image:  # Decoded out here, so that other threads can have PDFium meanwhile.
        return np.ascontiguousarray(np.rot90(_as_placed(to_grey(image), scan.matrix, box), -degrees // 90))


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
            document = pypdfium2.PdfDocument(os.path.abspath(os.fsdecode(file.name)))
        except pypdfium2.PdfiumError as error:
            if error.err_code in (pypdfium2.raw.FPDF_ERR_PASSWORD, pypdfium2.raw.FPDF_ERR_SECURITY):
                raise UnreadablePageError("the PDF is encrypted; save a copy without its password") from error
            raise
        with closing(document):
            yield document


def _contents(page: Any) -> tuple[list[_Placed], int]:
    """The page's images and its number of drawn paths. Text is print or an OCR layer, and so no handwriting."""
    from pypdfium2.raw import FPDF_PAGEOBJ_IMAGE, FPDF_PAGEOBJ_PATH

    images, n_paths = [], 0
    for item in page.get_objects([FPDF_PAGEOBJ_IMAGE, FPDF_PAGEOBJ_PATH]):
        if item.type == FPDF_PAGEOBJ_PATH:
            n_paths += 1
            continue
        matrix, form = item.get_matrix(), item.container
        while form is not None:
            matrix, form = matrix.multiply(form.get_matrix()), form.container
        images.append(_Placed(item, matrix))
    return [placed for placed in images if placed.area], n_paths


def _extracted(image: Any) -> Image.Image:
    """A JPEG is left to the decoder that its own file would get, since any change of a pixel changes the vector."""
    from pypdfium2 import PdfMatrix
    from pypdfium2.raw import FPDF_COLORSPACE_DEVICEGRAY

    filters = image.get_filters(skip_simple=True)
    if len(filters) == 1 and filters[0] in _WHOLE_FILES:
        opened = Image.open(io.BytesIO(image.get_data(decode_simple=True)), formats=[_WHOLE_FILES[filters[0]]])
        check_size(*opened.size)
        return opened
    if _BILEVEL_FILTERS.intersection(filters) and image.get_metadata().colorspace == FPDF_COLORSPACE_DEVICEGRAY:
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
        pixels, rightwards, upwards = pixels.T, -c, -b
    pixels = pixels[:: 1 if upwards > 0 else -1, :: 1 if rightwards > 0 else -1]
    left, bottom, right, top = matrix.on_rect(0, 0, 1, 1)
    rows = _within(pixels.shape[0], (top - box[3]) / (top - bottom), (box[1] - bottom) / (top - bottom))
    return pixels[rows, _within(pixels.shape[1], (box[0] - left) / (right - left), (right - box[2]) / (right - left))]


def _within(length: int, share_before: float, share_after: float) -> slice:
    before, after = (round(length * share) if share > _NEGLIGIBLE_CROP else 0 for share in (share_before, share_after))
    return slice(before, max(0, length - after))


def _drawn(page: Any, images: list[_Placed]) -> np.ndarray:
    """At the resolution of the finest large image, as when a scan is stored in strips or in layers."""
    width, height = page.get_size()
    scale = min(_LEAST_DPI / 72, _LONGEST_SIDE_DRAWN / max(width, height))
    largest = max((placed.area for placed in images), default=0)
    for placed in images:
        if placed.area >= _LARGE_SHARE * largest:
            scale = max(scale, min(np.divide(placed.image.get_px_size(), placed.extent)))
    check_size(math.ceil(width * scale), math.ceil(height * scale))
    with closing(page.render(scale, grayscale=True)) as bitmap:
        return bitmap.to_numpy().copy()
