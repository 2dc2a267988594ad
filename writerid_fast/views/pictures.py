"""Pages and their letters as JPEG files, and as data addresses that a report holds in itself."""

import base64
import io

import cv2
import numpy as np
from PIL import Image

from ..model.letter_forms import LetterForm

PAGE_SIDE, THUMBNAIL_SIDE, FORM_SIDE = 1400, 128, 168


def jpeg(pixels: np.ndarray, longest_side: float, quality: int = 75) -> bytes:
    scale = min(1, longest_side / max(pixels.shape))
    size = [max(1, round(side * scale)) for side in pixels.shape[1::-1]]
    file = io.BytesIO()
    reduced = cv2.resize(pixels, size, interpolation=cv2.INTER_AREA)
    Image.fromarray(reduced).save(file, "jpeg", quality=quality, optimize=True)
    return file.getvalue()


def address(file: bytes) -> str:
    return f"data:image/jpeg;base64,{base64.b64encode(file).decode()}"


def page_picture(pixels: np.ndarray, most_bytes: int) -> str:
    """Shrinks the page until its address fits."""
    side = float(min(PAGE_SIDE, max(pixels.shape)))
    while len(picture := address(jpeg(pixels, side, 60))) > most_bytes and side > 1:
        side *= max(0.7, 0.95 * (most_bytes / len(picture)) ** 0.5)  # Small steps: noise shrinks faster than its area.
    return picture


def form_picture(pixels: np.ndarray, form: LetterForm) -> str:
    """Upright, and cut at no less than the scan's resolution, so that reducing it leaves hairlines whole."""
    side = max(FORM_SIDE, *form.box[2:])
    to_page = form.to_page[:2] @ [[1 / side, 0, 0.5 / side], [0, 1 / side, 0.5 / side], [0, 0, 1]] - [0, 0, 0.5]
    flags = cv2.WARP_INVERSE_MAP | cv2.INTER_CUBIC
    crop = cv2.warpAffine(pixels, to_page, (side, side), flags=flags, borderValue=(255, 255, 255))
    return address(jpeg(crop, 1.5 * FORM_SIDE, 80))
