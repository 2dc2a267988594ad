"""Decode an image of any mode and depth to grey uint8, in little more memory than the decoder needs."""

from collections.abc import Iterator

import cv2
import numpy as np
from PIL import ExifTags, Image, ImageFile

from .limits import check_size

_PHOTOMETRIC, _WHITE_IS_ZERO = 262, 0
_SQUARE_ENOUGH, _MOST_OBLONG = 1.02, 4.5
BAND_PIXELS = 1 << 18  # A band's intermediate images stay in the cache, and reuse the last one's memory.


def to_grey(image: Image.Image) -> np.ndarray:
    """The image's brightness, with transparent parts white. It is decoded here, unless it has been."""
    image.draft("L", None)  # A JPEG decodes three times as fast without its colours.
    image.decodermaxblock = 1 << 22  # type: ignore[attr-defined]  # Fewer reads, so fewer waits for the GIL.
    if _decodes_to_grey(image):
        pixels, view = _blank(image.size)
        image.im = view.im
        image.load()
        if image.im is view.im and not image.has_transparency_data:
            return pixels
    image.load()
    if image.mode.startswith(("I", "F")):
        return _from_deep(image)
    pixels, view = _blank(image.size)
    for top, band in _bands(image):
        view.paste(_brightness(band), (0, top))
    return pixels


def from_bgr(colours: np.ndarray) -> np.ndarray:
    """With Pillow's rounding, which is not OpenCV's."""
    height, width, _ = colours.shape
    pixels, view = _blank((width, height))
    for top in range(0, height, rows := max(1, BAND_PIXELS // width)):
        band = colours[top : top + rows]
        view.paste(Image.frombytes("RGB", (width, len(band)), band.data, "raw", "BGR").convert("L"), (0, top))
    return pixels


def _decodes_to_grey(image: Image.Image) -> bool:
    """Whether the decoder can write straight into the result."""
    if not isinstance(image, ImageFile.ImageFile) or not image.tile or image.has_transparency_data:
        return False
    is_turned = getattr(image, "tag_v2", {}).get(ExifTags.Base.Orientation, 1) != 1
    return image.mode in ("1", "L") and image.format in ("JPEG", "PNG", "TIFF", "BMP", "PPM") and not is_turned


def _blank(size: tuple[int, int]) -> tuple[np.ndarray, Image.Image]:
    """An array and an image that share their memory. np.asarray would copy twice, and hold the GIL meanwhile."""
    pixels = np.zeros(size[::-1], np.uint8)
    view = Image.frombuffer("L", size, pixels, "raw", "L", 0, 1)
    view.readonly = False
    return pixels, view


def _bands(image: Image.Image) -> Iterator[tuple[int, Image.Image]]:
    rows = max(1, BAND_PIXELS // image.width)
    for top in range(0, image.height, rows):
        yield top, image.crop((0, top, image.width, min(top + rows, image.height)))


def _brightness(image: Image.Image) -> Image.Image:
    if image.mode == "LAB":
        return image.getchannel("L")
    if image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    return image if image.mode == "L" else image.convert("L")


def white_level(brightest: float, is_float: bool) -> float:
    """That of the depth in use, which files rarely state: scanners store 10, 12 or 14 bits in 16."""
    if not np.isfinite(brightest):
        raise ValueError("pixels are not finite")
    depths = (1, 8, 10, 12, 14, 16) if is_float or brightest == 1 else (8, 10, 12, 14, 16)
    return next((2**bits - 1 for bits in depths if brightest < 2**bits), brightest)


def to_bytes(values: np.ndarray, white: float) -> np.ndarray:
    scaled = np.multiply(values, 255 / white, dtype=np.float32)
    return np.rint(scaled, out=scaled).clip(0, 255, out=scaled).astype(np.uint8)


def with_square_pixels(pixels: np.ndarray, across: float, down: float) -> np.ndarray:
    """Stretches the axis that has fewer pixels to the inch. Densities that no scanner has are taken for mistakes."""
    if not (across > 0 and down > 0 and _SQUARE_ENOUGH < max(across / down, down / across) <= _MOST_OBLONG):
        return pixels
    size = round(pixels.shape[1] * max(1, down / across)), round(len(pixels) * max(1, across / down))
    check_size(*size)
    return cv2.resize(pixels, size)


def _from_deep(image: Image.Image) -> np.ndarray:
    bands = [np.asarray(band) for _, band in _bands(image)]
    brightest = float(np.max([band.max() for band in bands]))
    white = white_level(brightest, image.mode == "F")
    is_negative = getattr(image, "tag_v2", {}).get(_PHOTOMETRIC) == _WHITE_IS_ZERO  # Pillow applies it up to 8 bits.
    pixels = np.empty((image.height, image.width), np.uint8)
    for top, values in zip(range(0, image.height, len(bands[0])), bands, strict=True):
        grey = pixels[top : top + len(values)]
        grey[:] = to_bytes(values, white)
        if is_negative:
            np.subtract(255, grey, out=grey)
        if "transparency" in image.info:
            grey[values == image.info["transparency"]] = 255
    return pixels
