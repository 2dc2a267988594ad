"""How large a page or a file may be. All is checked from headers, before anything is decoded."""

from .errors import UnreadablePageError

MAX_PIXELS = 150_000_000  # An A2 sheet at 600 dpi has 139 million.
MAX_SIDE = 1_000_000  # Decoders also spend memory on each row, however narrow.
MAX_PAGES_IN_A_FILE = 50_000
# A parsed file takes memory for each of its parts, however short, so those are counted too.
MAX_XML_BYTES, MAX_XML_PARTS = 20_000_000, 1_000_000
MAX_JSON_BYTES, MAX_JSON_PARTS = 30_000_000, 2_000_000
MAX_DOWNLOAD_BYTES = 500_000_000
TOO_MANY_PIXELS = f"the image has more than the limit of {MAX_PIXELS // 10**6} megapixels"


def check_size(width: int, height: int) -> None:
    if width * height > MAX_PIXELS:
        raise UnreadablePageError(TOO_MANY_PIXELS)
    if max(width, height) > MAX_SIDE:
        raise UnreadablePageError(f"a side of the image is longer than the limit of {MAX_SIDE:,} pixels")


def check_page_count(count: int) -> None:
    if count > MAX_PAGES_IN_A_FILE:
        raise UnreadablePageError(f"the file has more than the limit of {MAX_PAGES_IN_A_FILE:,} pages")
