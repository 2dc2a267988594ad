"""TIFF files whose samples Pillow garbles or refuses: planes, deep colour or alpha, floats and big-endian BigTIFF."""

from typing import BinaryIO

import numpy as np
from PIL import Image, TiffImagePlugin

from .grey import BAND_PIXELS, to_bytes, to_grey, white_level
from .limits import check_size

_BITS, _SAMPLES, _PLANAR, _FORMAT, _ORIENTATION = 258, 277, 284, 339, 274
_WHITE_IS_ZERO, _PALETTE = 0, 3
_MODES = {0: "L", 1: "L", 2: "RGB", 3: "RGB", 5: "CMYK", 6: "RGB"}  # By the photometric tag. JPEG's YCbCr comes as RGB.
_ASSOCIATED_ALPHA, _PLAIN_ALPHA = 1, 2


def is_beyond_pillow(image: TiffImagePlugin.TiffImageFile) -> bool:
    tags = image.tag_v2
    has_several = tags.get(_SAMPLES, 1) > 1 and (tags.get(_PLANAR, 1) == 2 or max(tags.get(_BITS, (1,))) > 8)
    return has_several or set(tags.get(_FORMAT, (1,))) != {1} or max(tags.get(_BITS, (1,))) > 16


def read_frame(file: BinaryIO, frame: int) -> tuple[np.ndarray, tuple[float, float], int]:
    """Grey pixels, their density across and down, and the orientation tag."""
    import tifffile

    file.seek(0, 2)  # This empties the buffer, which is stale if Pillow has read through the descriptor.
    file.seek(0)
    with tifffile.TiffFile(file) as tiff:
        page = tiff.pages.get(frame).aspage()
        check_size(page.imagewidth, page.imagelength)
        mode, extras = _MODES.get(page.photometric), page.extrasamples
        if mode is None or page.imagedepth > 1 or page.samplesperpixel > 5:
            raise ValueError("its kind of samples is not one of a page")
        if max(map(sum, zip(page.dataoffsets, page.databytecounts, strict=True))) > tiff.filehandle.size:
            raise EOFError("its pixels are cut")
        samples = np.moveaxis(page.asarray(squeeze=False, maxworkers=1)[:, 0], 0, -1)
        samples = samples.reshape(page.imagelength, page.imagewidth, -1)
        if page.photometric == _PALETTE:
            samples = np.asarray(page.colormap).T[samples[..., 0]]
        is_negative, density = page.photometric == _WHITE_IS_ZERO, page.resolution
        orientation, bits = (
            page.tags.valueof(_ORIENTATION, 1),
            16 if page.photometric == _PALETTE else page.bitspersample,
        )
    colours, is_float = samples[..., : len(mode)], samples.dtype.kind == "f"
    white = 2**bits - 1 if bits <= 8 else white_level(float(colours.max()), is_float)
    has_alpha = len(extras) and extras[0] in (_ASSOCIATED_ALPHA, _PLAIN_ALPHA) and samples.shape[2] > len(mode)
    opaque = white_level(float(samples[..., len(mode)].max()), is_float) if has_alpha else 1
    pixels = np.empty(samples.shape[:2], np.uint8)
    for top in range(0, len(pixels), rows := max(1, BAND_PIXELS // pixels.shape[1])):
        band = to_bytes(colours[top : top + rows], white)
        grey = to_grey(Image.frombytes(mode, band.shape[1::-1], (255 - band if is_negative else band).tobytes()))
        if has_alpha:
            alpha = samples[top : top + rows, :, len(mode)] / np.float32(opaque)
            grey = to_bytes(grey * (1 if extras[0] == _ASSOCIATED_ALPHA else alpha) + 255 * (1 - alpha), 255)
        pixels[top : top + rows] = grey
    return pixels, density, orientation
